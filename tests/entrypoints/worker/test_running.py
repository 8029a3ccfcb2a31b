"""Each kind of job, from its trigger to its end, under a worker in this process."""

import asyncio
import json
import threading

import pytest

from oncegate import Gate
from oncegate.domain.runs.output import KEPT
from oncegate.domain.workers import attempt_state
from oncegate.entrypoints.runtime import Runtime
from tests.support.receiver import HANG, Receiver, StoredResponse
from tests.support.waiting import eventually
from tests.support.working import (
    UNTIL_GO,
    alive,
    ended,
    history,
    lines,
    set_back,
    watch_attempts,
    working,
)


@pytest.fixture
def clock():
    return None


@pytest.fixture
def gate_settings():
    return {"drain": "1s", "lease": "5m"}


@pytest.fixture(autouse=True)
def worker(gate):
    with working(gate):
        yield


@pytest.fixture
def attempts(monkeypatch):
    """By execution id, so that a test can move their times instead of waiting for them."""
    return watch_attempts(monkeypatch)


@pytest.fixture(params=["TIMED_OUT", "CANCELLED"])
def stopping(request, gate, attempts):
    """What to do to an execution that has begun, and how it must then end."""

    def age(execution):
        """By the default timeout. A short real one could strike before the job had begun."""
        set_back(eventually(lambda: attempts.get(execution.id)), "started_at", 3600)

    if request.param == "TIMED_OUT":
        return age, request.param
    return lambda execution: gate.executions.cancel(execution.id), request.param


def test_a_command_is_recorded_with_its_output_and_exit_code(gate, apply):
    apply('jobs.a.command = "echo out; echo err >&2; exit 3"')
    done = ended(gate, gate.trigger("a"))
    assert (done.status, done.exit_code, done.output) == ("FAILED", 3, "out\nerr\n")
    assert history(done) == ["accepted", "running", "failed"]


def test_a_command_that_cannot_start_fails_and_frees_its_job(gate, apply):
    apply('jobs.a = { command = ["./absent.sh"], overlap = "skip" }')
    for _ in range(2):
        done = ended(gate, gate.trigger("a"))
        assert (done.status, done.exit_code) == ("FAILED", None)
        assert "could not start: No such file or directory (./absent.sh)" in done.reason


def test_parameter_values_arrive_unchanged(gate, apply):
    apply("""
        jobs.a.command = '''printf '%s\\n' "$ONCEGATE_PARAM_TEXT"; cat'''
        jobs.a.params.text = {}
    """)
    for value in ("*", " a b ", "it's $HOME"):
        done = ended(gate, gate.trigger("a", params={"text": value}))
        variable, stdin = done.output.splitlines()
        assert (variable, json.loads(stdin)) == (value, {"text": value})


def test_five_mebibytes_with_no_newline_succeed_and_are_marked_as_cut(gate, apply):
    apply(r"""jobs.a.command = 'printf A; head -c 5242878 /dev/zero | tr "\0" x; printf Z'""")
    done = ended(gate, gate.trigger("a"))
    head, mark, tail = done.output.split("\n")
    assert (done.status, head[:2], tail[-2:]) == ("SUCCESS", "Ax", "xZ")
    assert mark == f"[... {5 * 2**20 - len(head) - len(tail)} bytes cut ...]"
    assert len(done.output) <= KEPT


def test_an_execution_runs_the_definition_that_it_was_accepted_with(gate, apply, tmp_path):
    apply(f'jobs.a = {{ command = "{UNTIL_GO}; echo old", overlap = "queue" }}')
    gate.trigger("a")
    waiting = gate.trigger("a")
    apply('jobs.a = { command = "echo new", overlap = "queue" }')
    later = gate.trigger("a")
    (tmp_path / "go").touch()
    assert [ended(gate, each).output for each in (waiting, later)] == ["old\n", "new\n"]


def test_stopping_a_command_ends_all_its_children(gate, apply, tmp_path, stopping):
    stop, status = stopping
    apply('jobs.a.command = "sleep 40 & echo $! >> pids; sleep 40 & echo $! >> pids; wait"')
    execution = gate.trigger("a")
    children = lines(tmp_path / "pids", 2)
    stop(execution)
    assert ended(gate, execution).status == status
    assert not any(map(alive, children))


def test_a_command_is_asked_first_and_then_killed(gate, apply, attempts, tmp_path, monkeypatch):
    monkeypatch.setattr(attempt_state, "GRACE", 600)
    apply("""jobs.a.command = 'trap "echo asked" TERM; echo > up; while :; do sleep 0.1; done'""")
    execution = gate.trigger("a")
    lines(tmp_path / "up")
    gate.executions.cancel(execution.id)
    eventually(lambda: "asked" in gate.executions.output(execution.id))
    set_back(attempts[execution.id], "kill_at", 600)
    done = ended(gate, execution)
    assert (done.status, done.exit_code) == ("CANCELLED", -9)
    assert history(done) == ["accepted", "running", "cancel_requested", "cancelled"]


def test_a_request_is_retried_under_one_key(gate, apply):
    with Receiver(503, StoredResponse(200, b"done")) as receiver:
        apply(f'jobs.a = {{ http.url = "{receiver.url}", retries = 1 }}')
        done = ended(gate, gate.trigger("a"))
    assert (done.status, done.output, done.retry_count) == ("SUCCESS", "done", 1)
    assert [each.headers["Idempotency-Key"] for each in receiver.requests] == [done.id] * 2


def test_stopping_a_request_drops_its_connection(gate, apply, stopping):
    stop, status = stopping
    with Receiver(HANG) as receiver:
        apply(f'jobs.a.http.url = "{receiver.url}"')
        execution = gate.trigger("a")
        [request] = receiver.wait_for(1)
        stop(execution)
        assert ended(gate, execution).status == status
        assert request.over.wait(30)


def test_stopping_an_async_function_cancels_it(gate, stopping):
    stop, status = stopping
    began, tidied = threading.Event(), threading.Event()

    @gate.job("a")
    async def sleeper():
        try:
            began.set()
            await asyncio.sleep(600)
        finally:
            tidied.set()

    execution = gate.trigger("a")
    assert began.wait(30)
    stop(execution)
    assert ended(gate, execution).status == status
    assert tidied.is_set()


def test_a_plain_function_cannot_be_stopped_and_keeps_its_overlap_slot(gate, apply, stopping):
    stop, status = stopping
    began, release = threading.Event(), threading.Event()

    @gate.job("a", overlap="skip")
    def stubborn():
        began.set()
        release.wait(120)

    execution = gate.trigger("a")
    assert began.wait(30)
    stop(execution)
    # Stopped in the same way, but later: by its end, the worker has tried to stop the function.
    apply('jobs.witness.command = "sleep 40"')
    witness = gate.trigger("witness")
    eventually(lambda: gate.executions.show(witness.id).status != "ACCEPTED")
    stop(witness)
    assert ended(gate, witness).status == status

    assert gate.executions.show(execution.id).status == "RUNNING"
    assert gate.trigger("a").status == "SKIPPED"
    release.set()
    assert ended(gate, execution).status == status


def test_a_function_named_in_a_file_returns_its_output(gate, apply, tmp_path):
    (tmp_path / "doubling_job.py").write_text("def run(n): return {'twice': 2 * n}")
    apply('jobs.a = { python = "doubling_job:run", params.n.type = "integer" }')
    assert ended(gate, gate.trigger("a", params={"n": 21})).output == '{"twice": 42}'


def test_a_decorated_function_is_claimed_only_where_it_exists(gate, apply, runtime):
    apply('jobs.plain.command = "true"')
    with Gate(Runtime(runtime.setup).open()) as owner:
        owner.job("special")(lambda: "here")
        special = owner.trigger("special")
        assert ended(gate, gate.trigger("plain")).status == "SUCCESS"
        assert gate.executions.show(special.id).status == "ACCEPTED"
        with working(owner):
            assert ended(gate, special).output == "here"


def test_cancelling_ends_the_retries(gate, apply):
    apply('jobs.a = { command = "false", retries = 5, backoff = "1h" }')
    execution = gate.trigger("a")
    eventually(lambda: "failed" in history(gate.executions.show(execution.id)))
    assert history(gate.executions.cancel(execution.id))[-2:] == ["failed", "cancelled"]


@pytest.mark.parametrize("gate_settings", [{"concurrency": 2}])
def test_no_more_run_at_once_than_the_concurrency(gate, apply, tmp_path):
    apply(f'jobs.a.command = "echo 1 >> log; {UNTIL_GO}; echo -1 >> log"')
    started = [gate.trigger("a") for _ in range(6)]
    lines(tmp_path / "log", 2)
    assert len(gate.executions.list(status="RUNNING")) == 2
    (tmp_path / "go").touch()
    assert {ended(gate, each).status for each in started} == {"SUCCESS"}
    steps = list(map(int, lines(tmp_path / "log", 12)))
    assert max(sum(steps[:n]) for n in range(12)) == 2
