"""A gate on SQLite and three workers, each in a network namespace, under cuts, kills and restarts.

A worker's only link leads to the gate's namespace, where nothing but the gate listens. The commands
record their own starts and ends, so the verdict does not rest on the gate's word. It needs root.
"""

import argparse
import os
import random
import subprocess
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from oncegate import Gate
from tests.support import processes
from tests.support.waiting import eventually

ADDRESS, PORT = "10.99.0.1", 8443
WORKERS = "web-1", "web-2", "web-3"
LOST_AFTER, LINES = 10, 20
SPOOL_WINDOW = 1.5
"""A worker that is killed this soon after a command has ended may not have kept its outcome."""
SCRIPT = f"""
name="$ONCEGATE_EXECUTION_ID $ONCEGATE_ATTEMPT"
cd "$(dirname "$0")"
echo "$name" >> started
exec 9> "locks/$ONCEGATE_EXECUTION_ID"
flock -n 9 || echo "$name" >> overlapped
for line in $(seq {LINES}); do echo "$ONCEGATE_ATTEMPT $line"; sleep $ONCEGATE_PARAM_PAUSE; done
echo "$name $PPID $(date +%s.%N)" >> finished
"""
JOBS = """
[defaults]
command = ["sh", "{script}"]
params.pause.required = true
lease = "2s"
lost_after = "{lost_after}s"

[jobs.once]
runs_on = "web"

[jobs.again]
runs_on = "web"
retries = 3

[jobs.local]
retries = 3
"""


def ip(namespace, words):
    subprocess.run(["ip", "-n", namespace, *words.split()], check=True)


class Site:
    def __init__(self, folder, stack):
        self.folder, self.home, self._stack = folder, folder / "home", stack
        self._prefix = f"oncegate-{os.getpid()}"
        self.killed_at, self.heal_at, self.workers = {}, {}, {}
        (folder / "locks").mkdir()
        (folder / "job.sh").write_text(SCRIPT)
        jobs = JOBS.format(script=folder / "job.sh", lost_after=LOST_AFTER)
        (folder / "jobs.toml").write_text(jobs)
        self.gate = stack.enter_context(Gate.create(self.home, worker=False))
        self.gate.jobs.apply(folder / "jobs.toml")
        processes.run(self.home, "tls", "self-signed", "--host", ADDRESS)
        self._wire()
        self.start_gate()
        for name in WORKERS:
            issued = self.gate.devices.issue(name, kind="worker", labels="web", groups="default")
            (folder / name).mkdir()
            (folder / name / "credential.json").write_text(issued.model_dump_json())
            self.start_worker(name)

    def start_gate(self):
        tls = "--tls-cert", self.home / "tls-cert.pem", "--tls-key", self.home / "tls-key.pem"
        self.server = self._start(
            "gate", self.home, "serve", "--host", ADDRESS, "--port", PORT, *tls
        )
        self.server.wait_until(lambda: self.server.events("serving"))

    def start_worker(self, name):
        self.workers[name] = worker = self._start(
            *(name, self.folder / name / "no-home", "worker", "--url", f"https://{ADDRESS}:{PORT}"),
            *("--credential", self.folder / name / "credential.json"),
            *("--ca-file", self.home / "tls-cert.pem"),
        )
        worker.wait_until(lambda: worker.events("working"))

    def cut(self, name, seconds):
        ip(f"{self._prefix}-gate", f"link set {name} down")
        self.heal_at[name] = time.monotonic() + seconds

    def heal(self, now):
        for name in [name for name, at in self.heal_at.items() if at <= now]:
            ip(f"{self._prefix}-gate", f"link set {name} up")
            del self.heal_at[name]

    def processes(self):
        """Whatever still runs in its namespaces."""
        asked = (["ip", "netns", "pids", f"{self._prefix}-{name}"] for name in ("gate", *WORKERS))
        return [int(pid) for each in asked for pid in subprocess.check_output(each).split()]

    def records(self, name):
        path = self.folder / name
        return [line.split() for line in path.read_text().splitlines()] if path.exists() else []

    def _start(self, namespace, home, *arguments):
        program = "ip", "netns", "exec", f"{self._prefix}-{namespace}", *processes.PROGRAM
        process = processes.Process(home, *arguments, program=program, cwd=home.parent)
        return self._stack.enter_context(process)

    def _wire(self):
        for name in "gate", *WORKERS:
            subprocess.run(["ip", "netns", "add", f"{self._prefix}-{name}"], check=True)
            self._stack.callback(subprocess.run, ["ip", "netns", "del", f"{self._prefix}-{name}"])
        self._stack.callback(processes.end_command_workers, self.folder)
        gate = f"{self._prefix}-gate"
        ip(gate, "link set lo up")
        ip(gate, f"address add {ADDRESS}/32 dev lo")
        for number, name in enumerate(WORKERS, 1):
            own = f"{self._prefix}-{name}"
            ip(gate, f"link add {name} type veth peer name uplink netns {own}")
            for namespace, link, host in (gate, name, 1), (own, "uplink", 2):
                ip(namespace, f"address add 10.99.{number}.{host}/30 dev {link}")
                ip(namespace, f"link set {link} up")
            ip(own, f"route add {ADDRESS}/32 via 10.99.{number}.1")


def cut_briefly(site, chance):
    site.cut(chance.choice(WORKERS), chance.uniform(1, 4))


def cut_past_lost_after(site, chance):
    site.cut(chance.choice(WORKERS), LOST_AFTER + 3)


def kill_a_worker(site, chance):
    worker = site.workers[name := chance.choice(WORKERS)]
    worker.kill()
    site.killed_at[worker.pid] = time.time()
    site.start_worker(name)


def kill_the_command_worker(site, chance):
    for worker in processes.command_workers(site.home):
        with suppress(psutil.Error):
            worker.kill()
        site.killed_at[worker.pid] = time.time()


def kill_the_gate(site, chance):
    site.server.kill()
    site.start_gate()


def restart_the_gate(site, chance):
    assert site.server.stop() == 0, site.server.log
    site.start_gate()


FAULTS = (
    cut_briefly,
    cut_past_lost_after,
    kill_a_worker,
    kill_the_command_worker,
    kill_the_gate,
    restart_the_gate,
)


def disturb(site, rounds, chance):
    faults = [FAULTS[number % len(FAULTS)] for number in range(rounds)]
    chance.shuffle(faults)
    for fault in faults:
        for job in "once", "again", "again", "local":
            pause = chance.choices(["0", "0.03", "0.15", "0.6"], [3, 3, 3, 1])[0]
            site.gate.trigger(job, params={"pause": pause})
        time.sleep(chance.uniform(0, 1))
        site.heal(time.monotonic())
        fault(site, chance)
    site.heal(float("inf"))


def settle(site):
    listed = site.gate.executions.list
    eventually(lambda: not (listed(status="ACCEPTED") or listed(status="RUNNING")), 150)
    eventually(lambda: not [*site.folder.glob("**/*.outcome")], 60)
    for process in (*site.workers.values(), site.server):
        assert process.stop() == 0, process.log
    eventually(lambda: not site.processes())
    left = [each for spool in site.folder.glob("*/*spool") for each in spool.iterdir()]
    assert not left, f"spooled files are left: {left}"


def judge(site):
    assert not site.records("overlapped"), "an attempt ran beside its retry"
    starts = Counter(map(tuple, site.records("started")))
    assert set(starts.values()) == {1}, "an attempt started twice"
    finished = {
        (key, int(n)): (int(pid), float(at)) for key, n, pid, at in site.records("finished")
    }
    tally = Counter(attempts=len(starts))
    for listed in site.gate.executions.list(limit=10**6):
        execution = site.gate.executions.show(listed.id)
        printed = defaultdict(list)
        for attempt, line in map(str.split, execution.output.splitlines()):
            printed[int(attempt)].append(int(line))
        for attempt in {each.attempt for each in execution.history if each.event == "running"}:
            told = [each for each in execution.history if each.attempt == attempt]
            events, lines = [each.event for each in told], printed[attempt]
            context = execution.id, attempt, told, lines
            assert lines == list(range(1, len(lines) + 1)), context
            late = [each for each in told if each.event == "reported_late"]
            successes = events.count("success") + sum("SUCCESS" in each.reason for each in late)
            tally["out of contact"] += "out_of_contact" in events
            if (execution.id, attempt) not in finished:
                assert (successes, "lost" in events) == (0, True), context
                tally["lost"] += 1
            elif successes:
                overtaken = late and execution.retry_count >= attempt
                assert successes == 1, context
                assert len(lines) == LINES or overtaken, context
                tally["succeeded late" if "lost" in events else "succeeded"] += 1
            else:
                pid, at = finished[execution.id, attempt]
                assert site.killed_at.get(pid, float("inf")) - at < SPOOL_WINDOW, context
                tally["killed before its outcome was kept"] += 1
    assert site.gate.db.check().problems == []
    return tally


def run(folder, rounds, seed):
    with ExitStack() as stack:
        site = Site(folder, stack)
        disturb(site, rounds, random.Random(seed))
        settle(site)
        return judge(site)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="oncegate-partitions-") as scratch:
        tally = run(Path(scratch), options.rounds, options.seed)
    print(f"{options.rounds} faults:", ", ".join(f"{n} {what}" for what, n in tally.items()))
