"""A noisy neighbour: one tenant does all that could stall the gate while another works.

`python -m tests.faults.neighbours` runs this part of `make soak` alone.
"""

import argparse
import asyncio
import itertools
import resource
import socket
import statistics
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

import httpx2
import psutil

from oncegate import Gate
from oncegate.entrypoints.runtime import Runtime, Setup
from tests.support import processes
from tests.support.backlogs import multiply
from tests.support.driver import Driver
from tests.support.services import Postgres

MIB = 2**20
SLOWDOWN, FLAT = 3, 1.15
DATABASES = "sqlite", "postgres"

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
[jobs.part]
command = ["true"]
[jobs.remedy]
on = {{ hook = "alerts" }}
{steps}
"""
QUIET = """
[jobs.parked]
device = true
[jobs.work]
command = ["sleep", "0.02"]
lease = "5s"
"""


def bearer(secret, key=None):
    return {"Authorization": f"Bearer {secret}"} | ({"Idempotency-Key": key} if key else {})


class Tenant:
    def __init__(self, folder, name, jobs, env):
        self.gate = Gate(Runtime(Setup(folder / "home", name, environ=env)).create())
        self._keys = itertools.count()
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
    def __init__(self, folder, dead_port, size, env):
        (folder / "noise.py").write_text(MODULE)
        self.size, self.disk = size, folder
        steps = "\n".join(f'steps.s{number}.job = "part"' for number in range(self.of(200)))
        super().__init__(folder, "noisy", NOISY.format(port=dead_port, steps=steps), env)
        self.hook = self.gate.hooks.create("alerts", provider="alertmanager")
        self.devices = [self.gate.devices.issue("till", jobs="idle") for _ in range(self.of(1100))]
        self.camera = self.gate.devices.issue("camera", jobs="second")

    def of(self, count):
        return max(round(count * self.size), 2)

    async def raise_alerts(self, http):
        """One delivery, each of whose alerts starts a wide workflow."""
        alerts = [
            {"fingerprint": str(number), "startsAt": "2027-01-01T00:00:00Z", "status": "firing"}
            for number in range(self.of(100))
        ]
        headers = bearer(self.hook.secret)
        answer = await http.post(f"/hooks/{self.hook.id}", headers=headers, json={"alerts": alerts})
        assert answer.is_success, answer.text
        assert len(self.gate.executions.list(job="remedy", limit=1000)) == len(alerts)

    def pile_up(self):
        multiply(Driver(self.gate._runtime), self.gate.trigger("backlog"), self.of(100_000))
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
    async def medians(self, http, seconds):
        """In seconds: of accepting a trigger, and of a job from its trigger to its outcome."""
        triggers, jobs, end = [], [], time.monotonic() + seconds
        while time.monotonic() < end:
            for _ in range(5):
                asked = time.monotonic()
                assert (await self.trigger(http, "parked")).status_code == 202
                triggers.append(time.monotonic() - asked)
                await asyncio.sleep(0.02)
            asked = time.monotonic()
            ran = (await self.trigger(http, "work", wait=50)).json()["data"]
            assert ran["status"] == "SUCCESS", ran
            jobs.append(time.monotonic() - asked)
        return statistics.median(triggers), statistics.median(jobs)

    async def revoke(self, http):
        doomed = await asyncio.to_thread(self.new_token)
        assert (await self.trigger(http, "parked", doomed.token)).status_code == 202
        await asyncio.to_thread(self.gate.tokens.revoke, doomed.key_id)
        assert (await self.trigger(http, "parked", doomed.token)).status_code == 401


def noisy_neighbour(folder, seconds, size=1, database="sqlite"):
    """Returns the report, the quiet tenant's worst slowdown, and the server's growth in memory."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with ExitStack() as stack:
        dead = stack.enter_context(socket.create_server(("127.0.0.1", 0)))  # It never answers.
        env = {}
        if database == "postgres":
            env["ONCEGATE_DATABASE"] = stack.enter_context(Postgres()).url()
        noise = Noise(folder, dead.getsockname()[1], size, env)
        stack.enter_context(noise.gate)
        quiet = Quiet(folder, "quiet", QUIET, env)
        stack.enter_context(quiet.gate)
        # Evidence has 2 MiB of room, so that its disk counts as full.
        floor = psutil.disk_usage(str(folder)).free - 2 * MIB
        env = env | {"HOOK_SECRET": "whsec_" + "A" * 32, "ONCEGATE_MIN_FREE_SPACE": f"{floor}B"}
        program = "sh", "-c", 'ulimit -Sn 1024; exec "$@"', "sh", *processes.PROGRAM
        stack.callback(processes.end_command_workers, folder)
        server = stack.enter_context(processes.serve(folder / "home", env=env, program=program))
        return asyncio.run(_live_together(server, noise, quiet, seconds))


async def _live_together(server, noise, quiet, seconds):
    process, rounds, memory = psutil.Process(server.pid), [], []
    async with httpx2.AsyncClient(base_url=server.url, timeout=60, trust_env=False) as http:
        idle = await quiet.medians(http, seconds / 10)
        _, alerted = await asyncio.gather(
            noise.raise_alerts(http), quiet.medians(http, seconds / 10)
        )
        await asyncio.to_thread(noise.pile_up)
        shouting = asyncio.create_task(noise.keep_up(server.port))
        for _ in range(6):
            rounds.append(await quiet.medians(http, seconds / 6))
            await quiet.revoke(http)
            memory.append(process.memory_info().rss / MIB)
        assert not shouting.done(), shouting.result()
        shouting.cancel()
    assert set(quiet.statuses) == {202, 401}, quiet.statuses
    for tenant in quiet, noise:
        assert tenant.gate.executions.list(status="LOST") == []
    busy = [statistics.median(each) for each in zip(*rounds, strict=True)]
    triggers, jobs = zip(idle, alerted, busy, strict=True)
    times = "{:.1f} ms idle, {:.1f} ms beside a large delivery and {:.1f} ms beside all the noise"
    report = (
        f"The quiet tenant's median trigger took {times.format(*(1000 * s for s in triggers))}; "
        f"its median job took {times.format(*(1000 * s for s in jobs))}. "
        f"No lease was lost, with no 5xx in {quiet.statuses.total()} requests. "
        f"Memory {memory[2]:.1f} MiB halfway, {memory[-1]:.1f} MiB last. "
        f"The noisy one's answers: {dict(sorted(noise.statuses.items()))}."
    )
    slowdown = max(max(triggers) / triggers[0], max(jobs) / jobs[0])
    return report, slowdown, memory[-1] / memory[2]


def soak(folder, seconds, database):
    report, slowdown, growth = noisy_neighbour(folder, seconds, database=database)
    assert slowdown <= SLOWDOWN, report
    assert growth <= FLAT, report
    return f"{database}: {report}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("database", choices=DATABASES)
    parser.add_argument("--seconds", type=int, default=90)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="oncegate-soak-") as folder:
        print(soak(Path(folder), options.seconds, options.database))


if __name__ == "__main__":
    main()
