"""Functions that go on after they were told to stop."""

import threading

import pytest

from oncegate.domain.workers import attempt_state
from oncegate.domain.workers import stuck_functions as stuck
from oncegate.entrypoints import stuck_functions
from tests.support.waiting import eventually
from tests.support.working import ended, history, set_back, watch_attempts, working


@pytest.fixture
def clock():
    return None


@pytest.fixture
def gate_settings():
    return {"concurrency": 1, "drain": "1s"}


@pytest.fixture
def release(gate, apply, monkeypatch):
    monkeypatch.setattr(attempt_state, "GRACE", 0)
    monkeypatch.setattr(attempt_state, "STUCK_AFTER", 0)
    apply('jobs.command.command = "true"')
    release = threading.Event()
    with working(gate):
        yield release
        release.set()


@pytest.fixture
def stick(gate, runtime, release, monkeypatch):
    """Trigger a job whose function does not return, and let its timeout pass once it has begun."""
    begun = threading.Semaphore(0)

    def stubborn():
        begun.release()
        release.wait(120)

    def stick(name, **options):
        if name not in runtime.decorated.functions:
            gate.job(name, **options)(stubborn)
        before, execution = runtime.stuck_functions.count(), gate.trigger(name)
        assert begun.acquire(timeout=30)
        set_back(attempts[execution.id], "started_at", 3600)
        eventually(lambda: runtime.stuck_functions.count() > before)
        return execution

    attempts = watch_attempts(monkeypatch)
    return stick


def test_it_ends_frees_its_slot_and_is_logged_and_counted(gate, stick, release, http, caplog):
    token = gate.tokens.create("scraper", scopes=["metrics:read"]).token

    def gauge():
        text = http.get("/metrics", headers={"Authorization": f"Bearer {token}"}).text
        [line] = (each for each in text.splitlines() if each.startswith("oncegate_stuck_functions"))
        return float(line.split()[-1])

    done = ended(gate, stick("a"))
    assert (done.status, "did not stop" in done.output) == ("TIMED_OUT", True)
    assert ended(gate, gate.trigger("command")).status == "SUCCESS"
    [line] = eventually(lambda: [each for each in caplog.messages if '"stuck_function"' in each])
    assert '"job_name":"a"' in line
    assert __file__ in line
    assert gauge() == 1
    release.set()
    eventually(lambda: not gauge())


def test_the_next_queued_run_waits_until_it_returns(gate, stick, release):
    first = stick("a", overlap="queue")
    second = gate.trigger("a")
    assert ended(gate, gate.trigger("command")).status == "SUCCESS"
    assert [gate.executions.show(each.id).status for each in (first, second)] == [
        "RUNNING",
        "ACCEPTED",
    ]
    release.set()
    assert [ended(gate, each).status for each in (first, second)] == ["TIMED_OUT", "SUCCESS"]


def test_its_retry_waits_until_it_returns(gate, stick, release):
    execution = stick("a", retries=1)
    assert ended(gate, gate.trigger("command")).status == "SUCCESS"
    assert history(gate.executions.show(execution.id)) == ["accepted", "running"]
    release.set()
    done = ended(gate, execution)
    assert (done.status, done.retry_count) == ("SUCCESS", 1)


def test_cancelling_ends_one_that_is_held_for_its_retry(gate, stick):
    execution = stick("a", retries=1)
    gate.executions.cancel(execution.id)
    assert ended(gate, execution).retry_count == 0


def test_they_are_bounded_for_each_job_and_in_all(gate, stick, http, monkeypatch):
    def is_passed_over(job):
        execution = gate.trigger(job)
        eventually(lambda: "stuck" in (gate.executions.show(execution.id).reason or ""))
        return history(gate.executions.show(execution.id)) == ["accepted"]

    monkeypatch.setattr(stuck, "MAX_PER_JOB", 1)
    for module in stuck, stuck_functions:
        monkeypatch.setattr(module, "MAX_PER_WORKER", 2)
    gate.job("healthy")(lambda: None)
    stick("a")
    assert is_passed_over("a")
    assert ended(gate, gate.trigger("healthy")).status == "SUCCESS"
    assert http.get("/readyz").status_code == 200
    stick("b")
    assert is_passed_over("healthy")
    assert ended(gate, gate.trigger("command")).status == "SUCCESS"
    assert http.get("/readyz").status_code == 503
