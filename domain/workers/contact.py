"""Attempts that outlive the gate: their workers may be out of contact, and may report late.

The claim records an extension in the attempt's first event. When such an attempt's lease runs out,
it is extended once by that much, and only then is the attempt `LOST`. The worker counts with the
same two lengths, so a later change of a setting cannot let a retry start beside the attempt.
"""

from datetime import datetime, timedelta

from oncegate.domain.jobs.rules import Rules
from oncegate.domain.messages import message
from oncegate.domain.runs.executions import ENDINGS, Event, Execution, Outcome, Status
from oncegate.domain.values import Frozen, replace

LOST_AFTER = timedelta(minutes=10)
OUT_OF_CONTACT, REPORTED_LATE = "out_of_contact", "reported_late"
DIED = Outcome(Status.LOST, message("worker_died", "Its worker died, and its job with it."))
_NONE = timedelta(0)


class Outage(Frozen):
    """The gate, or its database, was away until `ended_at`. No worker could report to it."""

    ended_at: datetime
    lease: timedelta
    """The gate's `lease` setting."""


def extension(held: Execution) -> timedelta | None:
    """None for an attempt that is lost as soon as its lease runs out."""
    own = _own(held, held.attempt)
    return own[0].extension if own else None


def extension_in_use(held: Execution) -> timedelta:
    """What `lease_ends_at` adds to a lease. A `lost_after` below the lease shortens it at once."""
    extra = extension(held) or _NONE
    return extra if is_out_of_contact(held) else min(extra, _NONE)


def extension_left(held: Execution) -> timedelta:
    return (extension(held) or _NONE) - extension_in_use(held)


def renew(held: Execution, lease_end: datetime) -> Execution:
    in_contact = replace(held, reason=None) if held.reason else held
    return replace(in_contact, lease_ends_at=lease_end + extension_in_use(in_contact))


def is_out_of_contact(execution: Execution) -> bool:
    return execution.lease_ends_at is not None and execution.reason is not None


def wait_longer(
    held: Execution, rules: Rules, outage: Outage | None, now: datetime
) -> Execution | None:
    """Extend a lease that has run out, or return None if the attempt is lost."""
    if extension(held) is None or held.lease_ends_at is None:
        return None
    end = held.lease_ends_at + extension_left(held)
    if outage is not None:
        end = max(end, outage.ended_at + (rules.lease or outage.lease))
    if end <= now:
        return None
    reason = message("out_of_contact", "Its worker is out of contact. It may still be running.")
    events = held.events
    if events[-1].event != OUT_OF_CONTACT:  # A link that flaps must not fill the history.
        events += (Event(now, OUT_OF_CONTACT, held.attempt, held.holder, reason),)
    return replace(held, lease_ends_at=end, reason=reason, events=events)


def awaits_outcome(execution: Execution, holder: str, attempt: int) -> bool:
    """Whether *holder* still holds the attempt, or may yet say how a `LOST` one really ended."""
    if execution.is_held_by(holder, attempt):
        return True
    own = [each for each in _own(execution, attempt) if each.actor == holder]
    ends = [e.event for e in own if e.event.upper() in ENDINGS or e.event == REPORTED_LATE]
    return ends == ["lost"] and own[0].extension is not None


def report_late(
    lost: Execution, holder: str, attempt: int, outcome: Outcome, rules: Rules, now: datetime
) -> Execution:
    """Record the true outcome of an attempt that was called `LOST`.

    A success ends an execution whose retry has not begun. Any other outcome only joins the history.
    """
    succeeded = outcome.status is Status.SUCCESS
    if succeeded and lost.status is Status.ACCEPTED and lost.attempt == attempt:
        return lost.finish(outcome, rules, now)
    if outcome.status is Status.LOST or (lost.attempt > attempt and not succeeded):
        return lost
    reason = message(
        "reported_late", "Its worker reported later: %(status)s.", status=outcome.status
    )
    noted = replace(lost, events=(*lost.events, Event(now, REPORTED_LATE, attempt, holder, reason)))
    if lost.status is not Status.LOST:
        return noted
    result = (outcome.result or "{}") if succeeded else None
    return replace(noted, exit_code=outcome.exit_code, result=result)


def succeeded_late(execution: Execution) -> bool:
    """A `LOST` execution has a result only if its worker reported a success afterwards."""
    return execution.status is Status.LOST and execution.result is not None


def _own(execution: Execution, attempt: int) -> list[Event]:
    return [each for each in execution.events if each.attempt == attempt]
