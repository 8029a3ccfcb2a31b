"""When a running attempt is stopped, killed and given up, and which outcome it then has."""

from datetime import timedelta

import pytest

from oncegate.domain.runs.executions import Outcome, Status
from oncegate.domain.workers.attempt_state import GRACE, STUCK_AFTER, AttemptState, Lease, Limits

KILLED = Outcome(Status.FAILED, "It was killed.", -9)


def running(lease=1000, **limits):
    return AttemptState(Limits(**limits), 0, Lease(lease / 4, lease), 0)


def test_a_timeout_asks_first_and_kills_after_the_grace():
    state = running(timeout=timedelta(seconds=10))
    assert state.tick(9.9) == state
    asked = state.tick(10)
    assert (asked.outcome, asked.tick(9.9 + GRACE).must_kill) == (None, False)
    killed = asked.tick(10 + GRACE)
    assert killed.must_kill
    outcome = killed.end(KILLED).outcome
    assert (outcome.status, outcome.exit_code) == (Status.TIMED_OUT, -9)


def test_a_run_is_dead_before_its_lease_ends_unless_that_is_renewed():
    state = running(lease=10)
    assert [state.must_report(now, has_output=False) for now in (2.4, 2.5)] == [False, True]
    assert (state.tick(8).interruption.status, state.tick(8).must_kill) == (Status.LOST, False)
    assert state.tick(8).tick(9).must_kill
    assert state.renew(state.lease, asked_at=2.5).tick(10).interruption is None


def test_the_first_cause_is_recorded_and_none_counts_after_the_end():
    assert running().cancel(1).shut_down(2).end(KILLED).outcome.status is Status.CANCELLED
    assert running().end(Outcome(Status.SUCCESS)).cancel(1).outcome.status is Status.SUCCESS


def test_a_disowned_run_is_killed_at_once_and_renews_nothing():
    state = running().disown(1)
    assert (state.must_kill, state.must_report(500, has_output=True)) == (True, False)


@pytest.mark.parametrize(
    ("limits", "event", "ends"),
    [
        ({}, AttemptState.shut_down, True),
        ({"has_retry": True}, AttemptState.shut_down, False),
        ({"has_retry": True}, AttemptState.cancel, True),
        ({"holds_others": True}, AttemptState.cancel, False),
        ({"holds_others": True}, AttemptState.disown, True),
    ],
)
def test_a_stuck_function_ends_its_attempt_only_if_nothing_would_start_beside_it(
    limits, event, ends
):
    stuck = event(running(can_stick=True, **limits), 0).tick(GRACE).tick(GRACE + STUCK_AFTER)
    assert (stuck.stuck, stuck.must_kill, stuck.outcome is not None) == (True, False, ends)
