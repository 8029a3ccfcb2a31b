"""A fleet of devices that hold claims: what it costs while idle, and how soon work arrives."""

import asyncio
import gc
import resource
import time
import uuid
from statistics import median

import psutil

from oncegate.domain.access.devices import DeviceKind
from oncegate.usecases.workers import devices
from tests.tools.benchmarks.homes import Home

WAIT = 50


def measure(bench):
    """Not ratios, so it is a sentence."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    home, count = Home(bench), bench.scaled(5000)

    def issue(tx, n):
        caller = home.runtime.local_caller
        return devices.issue(tx, caller, f"till{n}", DeviceKind.DIRECT, ["parked"], [])

    fleet = home.runtime.store.write(lambda tx: [issue(tx, n) for n in range(count)])
    with bench.gate(home.path) as server:
        used, (first, *delays) = asyncio.run(_run(bench, home, server, fleet))
    yield (
        f"\nWith {count:,} devices holding claims of {WAIT} s, an idle server uses {used:.1f}% of "
        f"a core. An execution that another process starts reaches its device after "
        f"{median(delays) * 1000:.0f} ms, and at worst after {max(delays) * 1000:.0f} ms. "
        f"The very first, for which both processes compile their SQL, takes {first * 1000:.0f} ms."
    )


async def _run(bench, home, server, fleet):
    # The devices arrive over one whole wait, so that their renewals are spread as a fleet's are.
    period, claimed, tasks, delays = WAIT * bench.size, asyncio.Queue(), [], []
    for number, (binding, secret) in enumerate(fleet):
        delay = period * number / len(fleet)
        device = _device(server.port, binding.device.id, secret, delay, claimed)
        tasks.append(asyncio.create_task(device))
    await asyncio.sleep(period + 1)
    gc.freeze()  # A collection over the whole fleet, in this process, would count as delay.
    process = psutil.Process(server.pid)
    process.cpu_percent()
    await asyncio.sleep(4 * bench.seconds)
    used = process.cpu_percent()
    for _ in range(1 + 4 * bench.rounds):
        started = time.perf_counter()
        await home.gate.aio.trigger("parked")
        delays.append(await asyncio.wait_for(claimed.get(), WAIT) - started)
        await asyncio.sleep(0.05)
    gc.unfreeze()
    assert not [task.exception() for task in tasks if task.done()]
    return used, delays


async def _device(port, device_id, secret, delay, claimed):
    await asyncio.sleep(delay)
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    try:
        while True:
            writer.write(
                f"POST /api/v1/device/claims?wait={WAIT} HTTP/1.1\r\nHost: gate\r\n"
                f"Authorization: Bearer {secret.value}\r\n"
                f"X-Device-ID: {device_id}\r\n"
                f"Idempotency-Key: {uuid.uuid4()}\r\nContent-Length: 0\r\n\r\n".encode()
            )
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            if not head.startswith(b"http/1.1 204"):
                assert head.startswith(b"http/1.1 200"), head
                await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
                claimed.put_nowait(time.perf_counter())
    finally:
        writer.close()
