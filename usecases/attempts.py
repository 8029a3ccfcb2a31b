"""Claiming, holding and finishing attempts: the same leases and fence for every kind of holder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from oncegate.domain.errors import Damaged, LeaseLost, PepperMissing
from oncegate.domain.executions import Execution, Outcome, Status
from oncegate.domain.instants import seconds_until
from oncegate.domain.jobs import Definition
from oncegate.domain.output import NewOutput
from oncegate.domain.policy import Policy
from oncegate.domain.rules import Rules
from oncegate.ports.store import urgent
from oncegate.ports.transaction import Tx
from oncegate.usecases import lifecycle

PASS_OVER = timedelta(seconds=5)


@dataclass(frozen=True, slots=True)
class Claimed:
    execution: Execution
    definition: Definition


@dataclass(frozen=True, slots=True)
class AttemptUpdate:
    """What a worker has to say of an attempt. With no outcome, it is a heartbeat."""

    execution: Execution
    printed: NewOutput
    outcome: Outcome | None
    offset: int | None = None
    """Where *printed* begins in the execution's output, so that saying it again adds nothing."""


@dataclass(frozen=True, slots=True)
class CheckInResult:
    """What a worker is told in return."""

    stored: Mapping[tuple[str, int], Execution]
    """What the news led to, by id and attempt. An attempt that is missing has lost its lease."""
    claimed: Sequence[Claimed]
    now: datetime


def seconds_until_due(tx: Tx, lanes: frozenset[str]) -> float | None:
    return seconds_until(tx.queue.next_due_at(lanes), tx.now)


@urgent
def check_in(
    tx: Tx,
    holder: str,
    policy: Policy,
    updates: Sequence[AttemptUpdate],
    lanes: frozenset[str],
    free: int,
) -> CheckInResult:
    """A worker's whole turn, in one commit: finishes, heartbeats, and claims for its free slots."""
    stored = {}
    # In one order everywhere, because ending an execution locks its job.
    for item in sorted(updates, key=lambda item: item.execution.job_id):
        execution_id, attempt = item.execution.id, item.execution.attempt
        try:
            held = lock_leased(tx, holder, execution_id, attempt)
        except LeaseLost:
            continue
        repeated = 0 if item.offset is None else held.output_size - item.offset
        held = lifecycle.keep_output(tx, held, item.printed.without(repeated))
        stored[execution_id, attempt] = (
            renew(tx, policy, held) if item.outcome is None else finish(tx, held, item.outcome)
        )
    due = tx.queue.take_due(lanes, free) if free else ()
    claims = (try_start(tx, holder, policy, each) for each in due)
    return CheckInResult(stored, [claimed for claimed in claims if claimed], tx.now)


def claim(
    tx: Tx, holder: str, policy: Policy, execution_id: str, lanes: frozenset[str]
) -> CheckInResult:
    """Claim the execution that a message names, unless the message is a repeat or out of date."""
    named, claimed = tx.executions.lock(execution_id), None
    if named is not None and named.lane in lanes and seconds_until(named.due_at, tx.now) == 0:
        claimed = try_start(tx, holder, policy, named)
    return CheckInResult({}, [claimed] if claimed else [], tx.now)


def try_start(tx: Tx, holder: str, policy: Policy, waiting: Execution) -> Claimed | None:
    """`start`, or else move it out of the way: one that cannot be read must not block the rest."""
    try:
        return start(tx, holder, policy, waiting)
    except PepperMissing as error:
        tx.executions.save(replace(waiting.release(tx.now + PASS_OVER), reason=error.detail))
    except Damaged:
        outcome = Outcome(Status.FAILED, "Its stored definition is damaged; apply the job again.")
        finish(tx, waiting.start(holder, tx.now, tx.now), outcome)
    return None


def start(tx: Tx, holder: str, policy: Policy, waiting: Execution) -> Claimed:
    definition = tx.jobs.definition(waiting.revision)
    running = waiting.start(holder, definition.lease_end(tx.now, tx.now, policy.lease), tx.now)
    tx.executions.save(running)
    return Claimed(running, definition)


def lock_leased(tx: Tx, holder: str, execution_id: str, attempt: int) -> Execution:
    execution = tx.executions.lock(execution_id)
    if execution is None:
        raise LeaseLost
    return execution.require_lease(holder, attempt, tx.now)


def renew(tx: Tx, policy: Policy, held: Execution) -> Execution:
    definition = tx.jobs.definition(held.revision)
    end = definition.lease_end(held.started_at or tx.now, tx.now, policy.lease)
    renewed = replace(held, lease_ends_at=end)
    tx.executions.save(renewed)
    return renewed


def finish(tx: Tx, held: Execution, outcome: Outcome) -> Execution:
    finished = held.finish(outcome, _rules(tx, held), tx.now)
    lifecycle.advance(tx, finished)
    return finished


def overdue(tx: Tx) -> Sequence[str]:
    return tx.queue.overdue(100)


@urgent
def expire(tx: Tx, execution_id: str) -> Execution | None:
    """End an attempt whose lease has run out, unless its holder got in first."""
    held = tx.executions.lock(execution_id)
    if held is None or held.lease_ends_at is None or held.leased(tx.now):
        return None
    expired = held.expire(_rules(tx, held), tx.now)
    lifecycle.advance(tx, expired)
    return expired


def _rules(tx: Tx, execution: Execution) -> Rules:
    try:
        return tx.jobs.definition(execution.revision).rules
    except Damaged:
        return Rules(retries=0)
