"""A remote worker over TLS on loopback, beside a worker that has the database."""

import asyncio
import json
import resource
import secrets
import ssl
import sys
import time
from contextlib import ExitStack
from functools import partial
from statistics import median

import httpx2
import psutil

from oncegate.domain.access.devices import DeviceKind
from oncegate.ports.worker_protocol import HOLD, PROTOCOL, WATCH_PATH
from oncegate.usecases.workers import devices
from tests.support.waiting import eventually
from tests.tools.benchmarks.bench import CORES, HERE, Row, measured, oncegate
from tests.tools.benchmarks.homes import Home

PAUSE = 0.05
JOBS = "".join(
    f"""
[jobs.arrive-{place}]
python = "stopwatch:arrive"
cwd = "{HERE / "subjects"}"
params.sent.type = "number"
runs_on = "{place}"

[jobs.true-{place}]
command = ["/bin/true"]
runs_on = "{place}"
"""
    for place in ("near", "far")
)


def measure(bench):
    home = Home(bench, JOBS)
    issued = home.gate.devices.issue("far", kind="worker", groups="default")
    (credential := home.path / "far.json").write_text(issued.model_dump_json())
    with ExitStack() as stack:
        gate, cert = _serve(bench, home, stack, "--label", "near")
        flags = "--url", gate.url, "--credential", credential, "--ca-file", cert
        worker = stack.enter_context(bench.process(*oncegate("none"), "worker", *flags))
        bare = stack.enter_context(bench.uvicorn(sys.executable, "bare:app"))
        eventually(lambda: home.gate.workers.list()[0].state == "ONLINE")
        httpx2.get(bare.url)
        memory = ([psutil.Process(each.pid).memory_info().rss / 1e6] for each in (worker, bare))
        yield Row("An idle remote worker's memory", "bare route", *memory, "MB", 1.3, at_most=True)

        [bearer], trust = home.bearers(1), ssl.create_default_context(cafile=cert)
        client = httpx2.Client(base_url=gate.url, verify=trust, headers={"Authorization": bearer})
        starts = partial(_starts, bench, stack.enter_context(client))
        times = bench.alternate(partial(starts, worker, "far"), partial(starts, gate, "near"))
        yield Row("Trigger to start, remote", "in the server", *times, "ms", 3, at_most=True)

        rates = bench.alternate(*(partial(_drain, bench, home, each) for each in ("far", "near")))
        yield Row("Command jobs, remote", "in the server", *rates, "/s", 0.7)


def idle(bench):
    """Not a ratio, so it is a sentence. The workers are tasks that send what an idle one sends."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    home, count = Home(bench, JOBS), bench.scaled(1000)

    def issue(tx, n):
        caller = home.runtime.local_caller
        return devices.issue(tx, caller, f"web-{n}", DeviceKind.WORKER, [], ["default"], ["far"])

    fleet = home.runtime.store.write(lambda tx: [issue(tx, n) for n in range(count)])
    with ExitStack() as stack:
        gate, cert = _serve(bench, home, stack)
        used = asyncio.run(_watch_all(bench, gate, ssl.create_default_context(cafile=cert), fleet))
    assert sum(each.state == "ONLINE" for each in home.gate.workers.list()) == count
    yield f"\nWith {count:,} idle remote workers over TLS, the server uses {used:.1f}% of a core."


def _serve(bench, home, stack, *flags):
    bench.run(*oncegate(home.path), "tls", "self-signed", "--host", "127.0.0.1")
    cert, key = home.path / "tls-cert.pem", home.path / "tls-key.pem"
    command = *oncegate(home.path), "serve", "--port", "PORT", "--tls-cert", cert, "--tls-key", key
    gate = stack.enter_context(
        bench.server(*command, *flags, cores=CORES, ONCEGATE_TRIGGER_LIMIT=10**9)
    )
    gate.url = gate.url.replace("http", "https")
    return gate, cert


def _starts(bench, client, process, place):
    """From just before the caller's request to the first line of the job."""

    def delay():
        time.sleep(PAUSE)
        path, key = f"/openapi/v1/jobs/arrive-{place}/executions", secrets.token_hex(8)
        body = {"params": {"sent": time.monotonic()}}
        client.post(path, json=body, headers={"Idempotency-Key": key}).raise_for_status()
        return measured(process)

    return median(delay() for _ in range(bench.scaled(20)))


def _drain(bench, home, place):
    count, listed = bench.scaled(1000), partial(home.gate.executions.list, job=f"true-{place}")
    home.queue(f"true-{place}", count)
    eventually(lambda: time.sleep(0.2) or all(each.end_time for each in listed(limit=8)), 120)
    done = listed(limit=count)
    assert {each.status for each in done} == {"SUCCESS"}
    took = max(each.end_time for each in done) - min(each.start_time for each in done)
    return count / took.total_seconds()


async def _watch_all(bench, gate, trust, fleet):
    # The workers arrive over one whole hold, so that their watches are spread as a fleet's are.
    tasks = [
        asyncio.create_task(_watch(gate.port, trust, *each, HOLD * number / len(fleet)))
        for number, each in enumerate(fleet)
    ]
    await asyncio.sleep(HOLD + 1)
    process = psutil.Process(gate.pid)
    process.cpu_percent()
    await asyncio.sleep(6 * bench.seconds)
    assert not [task.exception() for task in tasks if task.done()]
    return process.cpu_percent()


async def _watch(port, trust, binding, secret, delay):
    await asyncio.sleep(delay)
    reader, writer = await asyncio.open_connection("127.0.0.1", port, ssl=trust)
    said = {"announcement": {"version": "1", "concurrency": 8}, "profile": {"protocol": PROTOCOL}}
    body = json.dumps(said | {"key": secrets.token_hex(16), "wait": HOLD})
    try:
        while True:
            writer.write(
                f"POST {WATCH_PATH} HTTP/1.1\r\nHost: gate\r\nContent-Type: application/json\r\n"
                f"Authorization: Bearer {secret.value}\r\nX-Device-ID: {binding.device.id}\r\n"
                f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
            )
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            assert head.startswith(b"http/1.1 200"), head
            await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
    finally:
        writer.close()
