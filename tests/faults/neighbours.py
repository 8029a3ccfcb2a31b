"""A noisy neighbour: one tenant does all that could stall the gate while another works."""

import asyncio
import itertools
import resource
import socket
import statistics
import time
from collections import Counter
from contextlib import closing

import httpx2
import psutil

from oncegate import Gate
from tests.support import processes
from tests.support.backlogs import multiply
from tests.support.stage import Stage

MIB = 2**20
SLOWDOWN, FLAT = 3, 1.15

MODULE = """
import multiprocessing, threading
def fan_out():
    with multiprocessing.Pool(2) as pool:
        pool.map(abs, range(10))
def hang():
    threading.Event().wait()
"""
NOISY = """
[jobs.pattern]
device = true
params.path.pattern = '(.+/)+[a-z]+'
[jobs.fan-out]
python = "noise:fan_out"
[jobs.hang]
python = "noise:hang"
timeout = "1s"
[jobs.backlog]
device = true
[jobs.idle]
device = true
[jobs.second]
command = ["sleep", "1"]
[jobs.tell]
command = ["true"]
notify = [{{ url = "http://127.0.0.1:{port}", secret_env = "HOOK_SECRET" }}]
[jobs.talk]
command = "head -c 1000000 /dev/zero | tr '\\\\0' x; sleep 600"
share_output = true
"""
QUIET = """
[jobs.parked]
device = true
[jobs.work]
command = ["sleep", "0.2"]
lease = "5s"
"""


def bearer(secret, key=None):
    return {"Authorization": f"Bearer {secret}"} | ({"Idempotency-Key": key} if key else {})


class Tenant:
    def __init__(self, folder, name, jobs):
        self.gate, self._keys = Gate.create(folder / "home", name), itertools.count()
        (folder / f"{name}.toml").write_text(jobs)
        self.gate.jobs.apply(folder / f"{name}.toml")
        self.token = self.new_token().token
        self.statuses = Counter()

    def new_token(self):
        scopes, limits = ["jobs:trigger", "executions:read"], 10**6
        return self.gate.tokens.create(
            "ci", scopes=scopes, groups="default", read_limit=limits, trigger_limit=limits
        )

    def key(self):
        return f"key-{next(self._keys):08}"

    async def trigger(self, http, job, token=None, wait=0, **params):
        url, headers = f"/openapi/v1/jobs/{job}/executions", bearer(token or self.token, self.key())
        answer = await http.post(f"{url}?wait={wait}", headers=headers, json={"params": params})
        self.statuses[answer.status_code] += 1
        return answer


class Noise(Tenant):
    def __init__(self, folder, dead_port, size):
        (folder / "noise.py").write_text(MODULE)
        super().__init__(folder, "noisy", NOISY.format(port=dead_port))
        self.size, self.disk = size, folder
        self.devices = [self.gate.devices.issue("till", jobs="idle") for _ in range(self.of(1100))]
        self.camera = self.gate.devices.issue("camera", jobs="second")

    def of(self, count):
        return max(round(count * self.size), 2)

    def pile_up(self):
        multiply(Stage(self.gate._runtime), self.gate.trigger("backlog"), self.of(100_000))
        self.talk = self.gate.trigger("talk").id
        for job, count in ("fan-out", 27), ("hang", 8), ("tell", 80), ("second", 64):
            self.last = [self.gate.trigger(job) for _ in range(self.of(count))][-1].id

    async def keep_up(self, port):
        """Send each kind of request again and again, with a pause after a refusal for load."""

        async def repeat(head, body=b""):
            while True:
                reader, writer = await asyncio.open_connection("127.0.0.1", port)
                with closing(writer):
                    length = f"Content-Length: {len(body)}\r\nIdempotency-Key: {self.key()}"
                    writer.write(f"{head}\r\nHost: gate\r\n{length}\r\n\r\n".encode() + body)
                    try:
                        status = int((await reader.readline()).split()[1])
                    except (OSError, IndexError):
                        status = 0
                self.statuses[status] += 1
                await asyncio.sleep(0 if status == 400 else 1 if status < 400 else 5)

        def request(line, secret, *more):
            return "\r\n".join([f"{line} HTTP/1.1", f"Authorization: Bearer {secret}", *more])

        def as_device(line, device, *more):
            return request(line, device.secret, f"X-Device-ID: {device.id}", *more)

        slow = b'{"params": {"path": "%s!"}}' % (b"a/" * 40)
        pattern = "POST /openapi/v1/jobs/pattern/executions"
        upload = f"POST /api/v1/device/executions/{self.last}/evidence"
        part = b'--b\r\nContent-Disposition: form-data; name="file"; filename="f"\r\n\r\n'
        form = "Content-Type: multipart/form-data; boundary=b"
        watch = request(f"GET /openapi/v1/executions/{self.talk}?wait=50", self.token)
        await asyncio.gather(
            *(
                repeat(request(pattern, self.token, "Content-Type: application/json"), slow)
                for _ in range(4)
            ),
            *(
                repeat(as_device("POST /api/v1/device/claims?wait=50", each))
                for each in self.devices
            ),
            *(repeat(watch) for _ in range(self.of(100))),
            *(
                repeat(as_device(upload, self.camera, form), part + bytes([n]) * MIB + b"\r\n--b--")
                for n in range(4)
            ),
        )


class Quiet(Tenant):
    async def median_trigger(self, http, seconds):
        times, end = [], time.monotonic() + seconds
        while time.monotonic() < end:
            asked = time.monotonic()
            assert (await self.trigger(http, "parked")).status_code == 202
            times.append(time.monotonic() - asked)
            await asyncio.sleep(0.02)
        return statistics.median(times)

    async def revoke_and_run(self, http):
        doomed = await asyncio.to_thread(self.new_token)
        assert (await self.trigger(http, "parked", doomed.token)).status_code == 202
        await asyncio.to_thread(self.gate.tokens.revoke, doomed.key_id)
        assert (await self.trigger(http, "parked", doomed.token)).status_code == 401
        ran = (await self.trigger(http, "work", wait=50)).json()["data"]
        assert ran["status"] == "SUCCESS", ran


def noisy_neighbour(folder, seconds, size=1):
    """Returns the report, the quiet tenant's slowdown, and the growth of the server's memory."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with socket.create_server(("127.0.0.1", 0)) as dead:  # It listens, and never answers.
        noise, quiet = Noise(folder, dead.getsockname()[1], size), Quiet(folder, "quiet", QUIET)
        # Evidence has 2 MiB of room, so that its disk counts as full.
        floor = psutil.disk_usage(str(folder)).free - 2 * MIB
        env = {"HOOK_SECRET": "whsec_" + "A" * 32, "ONCEGATE_MIN_FREE_SPACE": f"{floor}B"}
        program = "sh", "-c", 'ulimit -Sn 1024; exec "$@"', "sh", *processes.PROGRAM
        with (
            noise.gate,
            quiet.gate,
            processes.serve(folder / "home", env=env, program=program) as server,
        ):
            return asyncio.run(_live_together(server, noise, quiet, seconds))


async def _live_together(server, noise, quiet, seconds):
    process, medians, memory = psutil.Process(server.pid), [], []
    async with httpx2.AsyncClient(base_url=server.url, timeout=60, trust_env=False) as http:
        idle = await quiet.median_trigger(http, seconds / 10)
        await asyncio.to_thread(noise.pile_up)
        shouting = asyncio.create_task(noise.keep_up(server.port))
        for _ in range(6):
            medians.append(await quiet.median_trigger(http, seconds / 6))
            await quiet.revoke_and_run(http)
            memory.append(process.memory_info().rss / MIB)
        assert not shouting.done(), shouting.result()
        shouting.cancel()
    assert set(quiet.statuses) == {202, 401}, quiet.statuses
    assert quiet.gate.executions.list(status="LOST") == []
    busy = statistics.median(medians)
    report = (
        f"Beside a noisy tenant, the quiet one's median trigger took {busy * 1000:.1f} ms "
        f"({idle * 1000:.1f} ms idle), with no 5xx in {quiet.statuses.total()} requests. "
        f"Memory {memory[2]:.1f} MiB halfway, {memory[-1]:.1f} MiB last. "
        f"The noisy one's answers: {dict(sorted(noise.statuses.items()))}."
    )
    return report, busy / idle, memory[-1] / memory[2]


def soak(folder, seconds):
    report, slowdown, growth = noisy_neighbour(folder, seconds)
    assert slowdown <= SLOWDOWN, report
    assert growth <= FLAT, report
    return report
