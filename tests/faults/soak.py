"""`make soak`: a real server is killed again and again, then abused, then left to run.

The commands themselves record each start, so the verdict does not rest on the gate's own word.
"""

import argparse
import http.client
import itertools
import json
import random
import resource
import socket
import statistics
import tempfile
import threading
import time
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import psutil

from oncegate import Gate
from tests.faults import fan_outs, flows, neighbours
from tests.support import processes
from tests.support.waiting import eventually

MIB = 2**20
CLIENTS = 4
ROOM = 256 * MIB
"""What the abused server may allocate beyond what it had."""
FLAT = 1.1
JOBS = """
[jobs.mark]
command = 'echo "$ONCEGATE_PARAM_KEY" >> started; sleep 0.02'
params.key.required = true
lease = "5s"

[jobs.noop]
python = "time:time"
idempotency_ttl = "1s"
"""


class Site:
    def __init__(self, folder):
        self.folder, self.home = folder, folder / "home"
        (folder / "jobs.toml").write_text(JOBS)
        with Gate.create(self.home) as gate:
            gate.jobs.apply(folder / "jobs.toml")
            self.token = gate.tokens.create(
                "soak",
                scopes=["jobs:read", "jobs:trigger", "executions:read"],
                groups="default",
                read_limit=10**6,
                trigger_limit=10**6,
            ).token

    def ask(self, connection, method, path, key="", params=None):
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        body = params and json.dumps({"params": params})
        connection.request(method, f"/openapi/v1/{path}", body, headers | {"Idempotency-Key": key})
        answer = connection.getresponse()
        return answer.status, json.load(answer)["data"]


def connect(server):
    return closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=60))


def together(count, work):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(work, range(count)))


class Ledger:
    """Clients that send each key until it is answered, and remember what they were told."""

    def __init__(self, site):
        self.site = site
        self.acknowledged = {}
        self.unanswered = deque()
        self.landed = Counter()
        self._numbers = itertools.count()

    def send(self, connection, key):
        self.unanswered.append(key)
        status, data = self.site.ask(connection, "POST", "jobs/mark/executions", key, {"key": key})
        self.unanswered.remove(key)
        assert status in (200, 202), f"{key} was answered with {status}"
        self.acknowledged[key] = data["id"]
        return status, data["id"]

    def catch_up(self, server, replays):
        with connect(server) as connection:
            while self.unanswered:
                status, _ = self.send(connection, self.unanswered.popleft())
                self.landed[status == 200] += 1
            for key, promised in list(self.acknowledged.items())[-replays:]:
                assert self.send(connection, key) == (200, promised), f"{key} was forgotten"

    def run_one(self, server):
        with connect(server) as connection:
            _, started = self.send(connection, f"key-{next(self._numbers):08}")
            _, data = self.site.ask(connection, "GET", f"executions/{started}?wait=50")
            assert data["status"] == "SUCCESS", data

    def load_and_kill(self, server, answers):
        """The kill comes after that many answers, with the other clients in mid-request."""
        counter, killed = itertools.count(1), threading.Event()

        def client(_):
            with connect(server) as connection:
                try:
                    while True:
                        self.send(connection, f"key-{next(self._numbers):08}")
                        if next(counter) == answers:
                            killed.set()
                            server.kill()
                except (OSError, http.client.HTTPException):
                    assert killed.is_set(), "the server hung up while it lived"

        together(CLIENTS, client)


def kill(site, rounds, seed):
    """Nothing that was acknowledged is lost, and nothing starts twice."""
    chance, ledger = random.Random(seed), Ledger(site)
    for number in range(rounds):
        with processes.serve(site.home) as server:
            ledger.catch_up(server, replays=10)
            if number % 4:  # In the other rounds, the kill comes while the command worker starts.
                ledger.run_one(server)
            ledger.load_and_kill(server, chance.randint(10, 80))
    with processes.serve(site.home) as server, Gate.open(site.home) as gate:
        ledger.catch_up(server, replays=10)
        listed = gate.executions.list
        eventually(lambda: not (listed(status="ACCEPTED") or listed(status="RUNNING")), 150)
        assert server.stop() == 0
        stored = listed(job="mark", limit=10**6)
        assert gate.db.check().problems == []
    starts = Counter((site.folder / "started").read_text().split())
    assert sorted((e.params["key"], e.id) for e in stored) == sorted(ledger.acknowledged.items())
    assert [key for key, count in starts.items() if count > 1] == []
    assert {e.status for e in stored} <= {"SUCCESS", "LOST"}
    assert all(e.params["key"] in starts for e in stored if e.status == "SUCCESS")
    lost = Counter(e.params["key"] in starts for e in stored if e.status == "LOST")
    return (
        f"{rounds} kills: {len(stored)} triggers acknowledged, none forgotten, none started twice. "
        f"LOST with the server: {lost[True]} that had started, {lost[False]} claimed but not yet. "
        f"Requests cut off: {ledger.landed[True]} had landed, {ledger.landed[False]} had not."
    )


def abuses(token, slow):
    """For each: the status that must refuse it, its first bytes, and what follows without end."""
    head = (
        "POST /openapi/v1/jobs/noop/executions HTTP/1.1\r\nHost: 127.0.0.1\r\n"
        f"Authorization: Bearer {token}\r\nIdempotency-Key: abusive-request\r\n"
        "Content-Type: application/json\r\n"
    ).encode()
    filler = b"x" * 0x10000
    chunk = b"10000\r\n" + filler + b"\r\n"
    return [
        (413, head + b"Content-Length: 1000000000\r\n\r\n", filler),
        (413, head + b"Transfer-Encoding: chunked\r\n\r\n", chunk),
        (431, head + b"X-Filler: ", filler),
        (400, head + b"Content-Length: 60000\r\n\r\n" + b"[" * 30000 + b"]" * 30000, b""),
        *[(408, head + b"X-Slow: ", b"x"), (408, head + b"Content-Length: 999\r\n\r\n", b" ")]
        * slow,
    ]


def offend(server, opening, more):
    """The status that comes back. A flood goes on regardless, up to 32 MiB; a drip until then."""
    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as connection:
        connection.sendall(opening)
        if len(more) > 1:
            with suppress(OSError):
                for _ in range(32 * MIB // len(more)):
                    connection.sendall(more)
        connection.settimeout(1)
        for _ in range(60):
            with suppress(TimeoutError):
                return int(connection.recv(12).split()[1])
            connection.sendall(more[:1])
    return None


def abuse(site, copies, slow):
    """Oversized, nested and slow requests are refused under a memory cap, and others served."""
    offences = abuses(site.token, slow) * copies
    with processes.serve(site.home) as server, connect(server) as connection:
        process = psutil.Process(server.pid)
        assert site.ask(connection, "GET", "jobs/noop")[0] == 200
        before = process.memory_info()
        process.rlimit(resource.RLIMIT_DATA, (before.data + ROOM,) * 2)
        served, peak = 0, before.rss
        with ThreadPoolExecutor(len(offences)) as pool:
            answers = [pool.submit(offend, server, *sent) for _, *sent in offences]
            while not (served and all(answer.done() for answer in answers)):
                assert site.ask(connection, "GET", "jobs/noop")[0] == 200
                served, peak = served + 1, max(peak, process.memory_info().rss)
                time.sleep(0.02)
        assert [answer.result() for answer in answers] == [status for status, *_ in offences]
        assert peak - before.rss < 32 * MIB, f"memory grew by {peak - before.rss} bytes"
    return (
        f"{len(offences)} abusive requests refused, {served} others served meanwhile; "
        f"memory {before.rss / MIB:.1f} MiB before, {peak / MIB:.1f} MiB at most."
    )


def steady(site, seconds):
    """Memory is flat once the first third of the time has filled the caches."""
    samples, numbers, end = [], itertools.count(), time.monotonic() + seconds
    forgetful = {"ONCEGATE_RETENTION": "10s", "ONCEGATE_RECORD_RETENTION": "10s"}
    with processes.serve(site.home, env=forgetful) as server:
        process = psutil.Process(server.pid)

        def client(number):
            while time.monotonic() < end:
                with connect(server) as connection:
                    for _ in range(20):
                        key = f"steady-{next(numbers):08}"
                        status, data = site.ask(connection, "POST", "jobs/noop/executions", key)
                        assert status == 202
                        _, data = site.ask(connection, "GET", f"executions/{data['id']}?wait=30")
                        assert data["status"] == "SUCCESS"
                if number == 0 and time.monotonic() > end - seconds * 2 / 3:
                    samples.append(process.memory_info().rss / MIB)
                time.sleep(0.01)

        together(CLIENTS, client)
    first, last = statistics.median(samples[:5]), statistics.median(samples[-5:])
    report = (
        f"{next(numbers)} runs in {seconds} s: memory {first:.1f} MiB first, {last:.1f} MiB last."
    )
    assert last <= first * FLAT, report
    return report


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--seconds", type=int, default=90, help="of the steady run")
    parser.add_argument("--items", type=int, default=10_000, help="of the fan-out")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="oncegate-soak-") as folder:
        site = Site(Path(folder))
        print(kill(site, options.rounds, options.seed), flush=True)
        print(abuse(site, copies=8, slow=4), flush=True)
        print(steady(site, options.seconds), flush=True)
        for database in neighbours.DATABASES:
            (shared := Path(folder, f"neighbours-{database}")).mkdir()
            print(neighbours.soak(shared, options.seconds, database), flush=True)
            (own := Path(folder, f"fan-out-{database}")).mkdir()
            print(fan_outs.soak(own, database, options.items, seed=options.seed), flush=True)
        for setup in flows.SETUPS:
            (own := Path(folder, setup)).mkdir()
            print(flows.soak(own, setup, max(options.rounds // 5, 1), options.seed), flush=True)


if __name__ == "__main__":
    main()
