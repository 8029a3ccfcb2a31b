"""A part of `make soak`: workflows share a pool while workers are killed and runs are cancelled.

The commands themselves record when they begin and end, and each holds a file lock for its slot of
the pool, so the verdict does not rest on the gate's own word.
"""

import random
import time
from collections import Counter
from contextlib import ExitStack, suppress

from oncegate import Gate
from oncegate.domain.errors import Conflict
from oncegate.entrypoints.runtime import Runtime, Setup
from tests.support import processes
from tests.support.services import Postgres, Redis
from tests.support.waiting import eventually

SETUPS = ("sqlite", "postgres", "celery")
AFTER = {"a": "", "b": "a", "c": "a", "d": "bc"}
JOBS = """
[pools]
db = 2

[jobs.part]
pool = "db"
lease = "3s"
command = '''
exec 8>slot-1 9>slot-2
flock -n 8 || flock -n 9 || echo "over $ONCEGATE_EXECUTION_ID" >> marks
echo "begin $ONCEGATE_EXECUTION_ID" >> marks
sleep 0.03
echo "end $ONCEGATE_EXECUTION_ID" >> marks
'''

[jobs.diamond]
steps.a.job = "part"
steps.b = { job = "part", after = "a" }
steps.c = { job = "part", after = "a" }
steps.d = { job = "part", after = ["b", "c"] }
"""


def soak(folder, setup, rounds, seed=1):
    chance, home = random.Random(seed), folder / "home"
    (folder / "jobs.toml").write_text(JOBS)
    (marks := folder / "marks").touch()
    with ExitStack() as stack:
        env = {"ONCEGATE_LEASE": "3s"}
        if setup != "sqlite":
            env["ONCEGATE_DATABASE"] = stack.enter_context(Postgres()).url()
        if setup == "celery":
            env["ONCEGATE_ENGINE"] = "celery"
            env["ONCEGATE_REDIS_URL"] = stack.enter_context(Redis()).url
        gate = stack.enter_context(Gate(Runtime(Setup(home, environ=env)).create()))
        gate.jobs.apply(folder / "jobs.toml")
        workers = [stack.enter_context(processes.worker(home, env=env))]
        for _ in range(rounds):
            workers.append(stack.enter_context(processes.worker(home, env=env)))
            _one_round(gate, chance, marks, workers)
        listed = gate.executions.list
        eventually(lambda: not (listed(status="ACCEPTED") or listed(status="RUNNING")), 300)
        assert gate.db.check().problems == []
        return f"{setup}, {rounds} kills: {_verdict(listed(limit=10**6), marks)}"


def _one_round(gate, chance, marks, workers):
    before = marks.read_text().count("\n")
    for _ in range(4):
        gate.trigger("diamond")
        gate.trigger("part")
    eventually(lambda: marks.read_text().count("\n") >= before + 4, 120)
    for job in "part", "part", "diamond":
        waiting = [each for each in gate.executions.list(job=job) if each.waiting_for]
        for each in chance.sample(waiting, min(len(waiting), 1)):
            with suppress(Conflict):  # It has ended meanwhile.
                gate.executions.cancel(each.id)
    time.sleep(chance.random() / 10)
    workers.pop(chance.randrange(len(workers))).kill()


def _verdict(stored, marks):
    lines = marks.read_text().splitlines()
    place = {line: number for number, line in enumerate(lines)}
    assert [line for line in lines if line.startswith("over")] == []
    assert len(place) == len(lines), "an execution began twice"
    steps = [each for each in stored if each.parent_id]
    ids = {(each.parent_id, each.step): each.id for each in steps}
    assert len(ids) == len(steps)
    for (workflow, step), own in ids.items():
        for earlier in AFTER[step] if f"begin {own}" in place else "":
            assert place[f"end {ids[workflow, earlier]}"] < place[f"begin {own}"]
    flows = [each for each in stored if each.job_name == "diamond"]
    for each in flows:
        assert each.status != "SUCCESS" or f"end {ids[each.id, 'd']}" in place
    ends = ", ".join(f"{n} {status}" for status, n in Counter(e.status for e in flows).items())
    return f"all workflows ended ({ends}); no step began twice or early, or overfilled the pool."
