import uuid
from datetime import UTC, datetime, timedelta

import pytest

from oncegate.domain.errors import Conflict, LeaseLost
from oncegate.domain.jobs.jobs import Job
from oncegate.domain.jobs.placement import Placement, RunnerKind
from oncegate.domain.jobs.rules import Rules
from oncegate.domain.runs.causes import Cause, Start
from oncegate.domain.runs.executions import Event, Outcome, Status, accept
from oncegate.domain.values import replace
from tests.support.refusals import refused

ONCE, TWICE = Rules(), Rules(retries=1, backoff=timedelta(seconds=5))
JOB = Job(7, "shop", "report", "jobs.toml", 1, Placement(), ONCE)
FAILURES = [Status.FAILED, Status.TIMED_OUT, Status.LOST]


def at(seconds):
    return datetime(2027, 1, 4, tzinfo=UTC) + timedelta(seconds=seconds)


@pytest.fixture
def waiting():
    return accept(JOB, Start(Cause.LIBRARY, "ada"), at(0), bytes(10))


@pytest.fixture
def running(waiting):
    return waiting.start("worker-1", at(31), at(1))


@pytest.mark.parametrize(
    ("entropy", "rest"), [(b"\0", "7000-8000-000000000000"), (b"\xff", "7fff-bfff-ffffffffffff")]
)
def test_an_id_is_a_uuid7_that_starts_with_the_time(entropy, rest):
    made = accept(JOB, Start(Cause.LIBRARY, "ada"), at(0), entropy * 16).id
    assert uuid.UUID(made).int >> 80 == at(0).timestamp() * 1000
    assert made.endswith(rest)


def test_the_history_tells_each_move_and_who_made_it(running):
    failed = running.finish(Outcome(Status.FAILED, "Exit 3.", 3), TWICE, at(2))
    again = failed.start("worker-2", at(40), at(10))
    assert (again.exit_code, again.reason, again.due_at) == (None, None, None)
    ended = again.cancel("bob", at(11)).finish(Outcome(Status.CANCELLED), TWICE, at(12.5))
    assert ended.history == (
        Event(at(0), "accepted", 0, "ada"),
        Event(at(1), "running", 1, "worker-1"),
        Event(at(2), "failed", 1, "worker-1", "Exit 3."),
        Event(at(10), "running", 2, "worker-2", output_start=0),
        Event(at(11), "cancel_requested", 2, "bob"),
        Event(at(12.5), "cancelled", 2, "worker-2"),
    )
    assert (ended.duration, ended.retry_count) == (2500, 1)


def test_only_an_attempt_that_ended_has_a_duration(waiting, running):
    assert waiting.duration is running.duration is waiting.cancel("ada", at(1)).duration is None
    assert waiting.retry_count == running.retry_count == 0


@pytest.mark.parametrize(
    ("holder", "attempt", "now"), [("worker-2", 1, 2), ("worker-1", 2, 2), ("worker-1", 1, 31)]
)
def test_the_fence_passes_only_the_holder_of_this_attempt_in_time(running, holder, attempt, now):
    assert running.require_lease("worker-1", 1, at(30.999)) is running
    with refused(LeaseLost):
        running.require_lease(holder, attempt, at(now))


@pytest.mark.parametrize("rules", [ONCE, TWICE])
def test_an_attempt_that_ended_is_held_by_no_one(running, rules):
    with refused(LeaseLost):
        running.finish(Outcome(Status.FAILED), rules, at(2)).require_lease("worker-1", 1, at(2))


@pytest.mark.parametrize("status", FAILURES)
def test_a_failure_is_retried_after_a_pause_while_retries_are_left(running, status):
    assert running.finish(Outcome(status), ONCE, at(2)).status is status
    first = running.finish(Outcome(status), TWICE, at(2))
    assert (first.status, first.due_at, first.ended_at) == (Status.ACCEPTED, at(7), None)
    last = first.start("worker-1", at(40), at(10)).finish(Outcome(status, None, 3), TWICE, at(11))
    assert (last.status, last.due_at, last.ended_at, last.exit_code) == (status, None, at(11), 3)


@pytest.mark.parametrize("status", [Status.SUCCESS, Status.CANCELLED])
def test_nothing_else_is_retried(running, status):
    assert running.finish(Outcome(status), TWICE, at(2)).status is status


@pytest.mark.parametrize(
    ("outcome", "status"),
    [
        (Status.FAILED, Status.CANCELLED),
        (Status.LOST, Status.LOST),
        (Status.SUCCESS, Status.SUCCESS),
    ],
)
def test_cancelling_ends_retries_but_does_not_deny_what_happened(running, outcome, status):
    assert running.cancel("bob", at(2)).finish(Outcome(outcome), TWICE, at(3)).status is status


def test_one_that_waits_is_cancelled_at_once(waiting):
    ended = waiting.cancel("bob", at(1))
    assert (ended.status, ended.due_at, ended.ended_at) == (Status.CANCELLED, None, at(1))
    assert ended.events == (Event(at(1), "cancelled", 0, "bob", "Cancelled while it waited."),)


def test_asking_twice_changes_nothing(waiting, running):
    for asked in (waiting.cancel("bob", at(2)), running.cancel("bob", at(2))):
        assert asked.cancel("cy", at(3)) is asked


@pytest.mark.parametrize("status", [Status.SUCCESS, *FAILURES])
def test_a_final_status_never_changes(running, status):
    with refused(Conflict, f"The execution has already ended as {status}."):
        running.finish(Outcome(status), ONCE, at(2)).cancel("bob", at(3))


SILENT = Status.LOST, "Its lease ran out with no heartbeat."
LATE = Status.TIMED_OUT, "The device sent no result within the timeout."


@pytest.mark.parametrize(
    ("runner", "timeout", "end"),
    [("worker", 30, SILENT), ("device", 30, LATE), ("device", 60, SILENT), ("device", 0, SILENT)],
)
def test_a_lease_that_runs_out_is_lost_unless_it_was_a_devices_timeout(
    running, runner, timeout, end
):
    rules = Rules(timeout=timedelta(seconds=timeout) or None)
    expired = replace(running, placement=Placement(RunnerKind(runner))).expire(rules, at(32))
    assert (expired.status, expired.reason, expired.ended_at) == (*end, at(32))


def test_a_reason_is_one_short_line(running):
    outcome = Outcome(Status.FAILED, "a\nb\0c" + "x" * 2000)
    assert running.finish(outcome, ONCE, at(2)).reason == "a b c" + "x" * 995


def test_one_that_waits_has_no_lease(waiting):
    assert not waiting.leased(at(0))
