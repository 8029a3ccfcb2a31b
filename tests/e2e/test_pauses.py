"""A pause, with two real workers that are killed and replaced while it lasts."""

import threading
from contextlib import ExitStack

import pytest

from oncegate import Gate
from oncegate.entrypoints.runtime import Runtime, Setup
from tests.support import processes
from tests.support.services import Redis
from tests.support.waiting import eventually

JOBS = """
[jobs.note]
command = "mkdir lock && echo $ONCEGATE_EXECUTION_ID >> notes && rmdir lock"
overlap = "queue"
[jobs.gated]
command = "until test -e open; do sleep 0.05; done"
"""


@pytest.mark.parametrize("engine", ["embedded", "celery"])
def test_nothing_starts_until_the_pause_ends_by_itself(home, postgres, tmp_path, engine):
    (tmp_path / "jobs.toml").write_text(JOBS)
    with ExitStack() as stack:
        env = {"ONCEGATE_DATABASE": postgres.wiped(), "ONCEGATE_ENGINE": engine}
        if engine == "celery":
            env["ONCEGATE_REDIS_URL"] = stack.enter_context(Redis()).url
        gate = stack.enter_context(Gate(Runtime(Setup(home, environ=env)).open()))
        gate.jobs.apply(tmp_path / "jobs.toml")

        def worker():
            return stack.enter_context(processes.worker(home, env=env))

        first, _ = worker(), worker()
        gated = gate.trigger("gated").id
        eventually(lambda: gate.executions.show(gated).status == "RUNNING", 60)
        threading.Timer(0.3, (tmp_path / "open").touch).start()
        gate.pause(reason="Moving the database", wait=True)
        assert gate.executions.show(gated).status == "SUCCESS"

        held = [gate.trigger("note").id for _ in range(6)]
        first.kill()
        worker()
        forced = gate.trigger("note", despite_pause=True).id
        assert gate.executions.wait(forced, timeout=60).status == "SUCCESS"
        assert {gate.executions.show(each).waiting_for for each in held} == {"pause"}

        gate.pause(reason="Nearly done", duration="1s")
        assert {gate.executions.wait(each, timeout=60).status for each in held} == {"SUCCESS"}
        assert (tmp_path / "notes").read_text().split() == [forced, *held]
