"""Claiming, renewing and finishing attempts. Workers and devices share the leases and the fence."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import takewhile

from msgspec import field

from oncegate.domain.errors import Damaged, LeaseLost, PepperMissing
from oncegate.domain.jobs.jobs import DAMAGED, Definition
from oncegate.domain.jobs.params import Value
from oncegate.domain.jobs.placement import Claimant
from oncegate.domain.jobs.rules import Rules
from oncegate.domain.messages import message
from oncegate.domain.policy import Policy
from oncegate.domain.queue.turns import Turns
from oncegate.domain.runs import output, secret_params
from oncegate.domain.runs.executions import Execution, Outcome, Status, Wait
from oncegate.domain.runs.output import NewOutput
from oncegate.domain.values import Frozen, Hidden, replace
from oncegate.domain.workers import stuck_functions
from oncegate.ports.store import urgent, uses_reserve
from oncegate.ports.transaction import Tx
from oncegate.usecases.queue import completion, execution_secrets
from oncegate.usecases.runs import lifecycle, reviews, timers
from oncegate.usecases.workers import backlogs as queue
from oncegate.usecases.workflows import workflows

PASS_OVER = timedelta(seconds=5)
"""How long an execution is left for another worker when this one cannot run it."""


class Claimed(Frozen):
    execution: Execution
    definition: Definition
    secrets: Hidden[Mapping[str, Value]] = field(default_factory=dict)

    @property
    def params(self) -> Mapping[str, Value]:
        """What the job receives: its parameters, with the true values of the secret ones."""
        return {**self.execution.params, **self.secrets}


class AttemptUpdate(Frozen):
    """What a worker reports about an attempt. Without an outcome it is a heartbeat."""

    execution: Execution
    printed: NewOutput
    outcome: Outcome | None
    offset: int | None = None
    """Where *printed* begins in the execution's output, so that a repeat adds nothing."""
    within_lease: bool = False
    """Whether the lease still holds by the worker's monotonic clock. If it does, and no one has
    ended the attempt, then a wall clock that has jumped forward does not take the lease away.
    """


class CheckInResult(Frozen):
    stored: Mapping[tuple[str, int], Execution]
    """The result of each update, by id and attempt. One that is missing has lost its lease."""
    claimed: Sequence[Claimed]
    now: datetime
    turns: Turns = field(default_factory=Turns)
    """What the worker passes to its next check-in."""
    busy: frozenset[str] = frozenset()
    """The tenants whose lock was taken. Their finishes counted only as heartbeats, and an update of
    theirs that is missing from `stored` may have been passed over.
    """


@urgent
def check_in(
    tx: Tx,
    claimant: Claimant,
    policy: Policy,
    updates: Sequence[AttemptUpdate],
    free: int,
    turns: Turns | None = None,
) -> CheckInResult:
    """Store a worker's finishes and heartbeats, and claim for its free slots, in one commit.

    It serves every tenant, so it waits for no tenant's lock. `report` stores what that leaves.
    """
    claimed, turns = list[Claimed](), turns or Turns()
    busy = tx.pools.try_locks(_tenants_to_lock(updates))
    stored = _apply(tx, claimant.name, policy, updates, busy)
    if free:
        timers.release_due(tx, wait=False)
        claimed, turns = _fill_slots(tx, claimant, policy, free, turns)
    return CheckInResult(stored, claimed, tx.now, turns, busy)


def report(tx: Tx, holder: str, policy: Policy, updates: Sequence[AttemptUpdate]) -> CheckInResult:
    """Store a worker's updates, waiting for their tenants' locks."""
    for tenant in sorted(_tenants_to_lock(updates)):
        tx.pools.lock(tenant)
    return CheckInResult(_apply(tx, holder, policy, updates), [], tx.now)


@uses_reserve
def report_cancelled(tx: Tx, holder: str, policy: Policy, update: AttemptUpdate) -> CheckInResult:
    """Store the end of a cancelled attempt on a full disk, and so without its last output."""
    return report(tx, holder, policy, [update])


def claim_next(tx: Tx, claimant: Claimant, policy: Policy, turns: Turns) -> CheckInResult:
    """Claim for one slot, in the commit of a start. It gets whatever has its turn."""
    claimed, turns = _fill_slots(tx, claimant, policy, 1, turns)
    return CheckInResult({}, claimed, tx.now, turns)


def claim(
    tx: Tx, claimant: Claimant, policy: Policy, execution_id: str, turns: Turns | None = None
) -> CheckInResult:
    """Claim for a broker's message, unless the message is a repeat or out of date.

    A broker delivers in the order of sending. So if it is another job's turn, that job's execution
    is claimed, and the one that the message names is sent again.
    """
    turns = turns or Turns()
    timers.release_due(tx, wait=False)
    named = tx.executions.lock(execution_id)
    if named is None or not named.ready or not claimant.can_take(named.tenant, named.placement):
        return CheckInResult({}, [], tx.now, turns)
    chosen, turns = next(queue.in_turn(tx, queue.backlogs_for(tx, claimant), turns), (named, turns))
    if chosen.job_id == named.job_id:
        chosen = named
    claimed = try_begin(tx, claimant.name, policy, chosen, claimant.stuck_jobs)
    if chosen is not named or claimed is None:  # It may still be ready, in a pool that is full.
        tx.queue.mark_unsent(named.id)
    return CheckInResult({}, [claimed] if claimed else [], tx.now, turns)


def try_begin(
    tx: Tx, holder: str, policy: Policy, ready: Execution, stuck_jobs: Sequence[int] = ()
) -> Claimed | None:
    """Begin an attempt, unless the execution must be moved aside."""
    cleared = _cleared(tx, holder, ready, stuck_jobs)
    return None if cleared is None else begin(tx, holder, policy, cleared)


def begin(tx: Tx, holder: str, policy: Policy, ready: Execution) -> Claimed:
    claimed = _started(tx, holder, policy, ready)
    tx.executions.save(claimed.execution)
    return claimed


def lock_leased(tx: Tx, holder: str, execution_id: str, attempt: int) -> Execution:
    execution = tx.executions.lock(execution_id)
    if execution is None:
        raise LeaseLost
    return execution.require_lease(holder, attempt, tx.now)


def renew(tx: Tx, policy: Policy, held: Execution) -> Execution:
    renewed = _renewed(tx, policy, held)
    tx.executions.save(renewed)
    return renewed


def keep_output(tx: Tx, execution: Execution, printed: NewOutput) -> Execution:
    """Store new output. The caller saves the execution that is returned."""
    if not printed.size:
        return execution
    total = execution.output_size + printed.size
    limit = _rules(tx, execution).output_limit
    tx.output.add(execution.id, printed.chunks(execution.output_size, limit))
    if dropped := output.cut(total, limit):
        tx.output.drop(execution.id, dropped)
    return replace(execution, output_size=total)


def finish(tx: Tx, held: Execution, outcome: Outcome) -> Execution:
    finished = _finished(tx, held, outcome)
    lifecycle.advance(tx, finished)
    return finished


def overdue(tx: Tx) -> Sequence[str]:
    return tx.queue.overdue(100)


@urgent
def expire(tx: Tx, execution_id: str) -> Execution | None:
    """End an attempt whose lease has run out, unless its holder has renewed it meanwhile."""
    held = completion.lock(tx, execution_id)
    if held is None or held.lease_ends_at is None or held.leased(tx.now):
        return None
    expired = held.expire(_rules(tx, held), tx.now)
    lifecycle.advance(tx, expired)
    return expired


def _tenants_to_lock(updates: Sequence[AttemptUpdate]) -> set[str]:
    # A step's heartbeat counts too: cancelling its workflow locks the tenant and then the step.
    moving = (each.execution for each in updates if each.outcome or each.execution.parent_id)
    return {each.tenant for each in moving if each.needs_tenant_lock}


def _apply(
    tx: Tx,
    holder: str,
    policy: Policy,
    updates: Sequence[AttemptUpdate],
    busy: Collection[str] = (),
) -> dict[tuple[str, int], Execution]:
    ids = {each.execution.id for each in updates}
    contested = {each.execution.id for each in updates if each.execution.tenant in busy}
    rows = *tx.executions.lock_all(ids - contested), *tx.executions.lock_all(contested, wait=False)
    locked = {each.id: each for each in rows}
    renewed, finished = {}, {}
    for update in updates:
        held, attempt = locked.get(update.execution.id), update.execution.attempt
        if held is None or not held.is_held_by(holder, attempt):
            continue
        if not (update.within_lease or held.leased(tx.now)):
            continue
        repeated = 0 if update.offset is None else held.output_size - update.offset
        held = keep_output(tx, held, update.printed.without(repeated))
        if update.outcome is None or held.id in contested:
            renewed[held.id, attempt] = _renewed(tx, policy, held)
        else:
            finished[held.id, attempt] = _finished(tx, held, update.outcome)
    tx.executions.save(*renewed.values())
    lifecycle.advance(tx, *finished.values())
    return renewed | finished


def _fill_slots(
    tx: Tx, claimant: Claimant, policy: Policy, free: int, turns: Turns
) -> tuple[list[Claimed], Turns]:
    claimed: list[Claimed] = []
    busy = tx.pools.try_locks(())
    backlogs = [each for each in queue.backlogs_for(tx, claimant) if each.tenant not in busy]
    for ready, next_turns in queue.in_turn(tx, backlogs, turns):
        # A job that has two turns in a row is the only one with work, so it has the rest too.
        alone, turns, free = next_turns == turns, next_turns, free - 1
        if first := _cleared(tx, claimant.name, ready, claimant.stuck_jobs):
            more = _alike(tx, first, free) if alone and free else []
            started = [_started(tx, claimant.name, policy, each) for each in (first, *more)]
            tx.executions.save(*(each.execution for each in started))
            claimed += started
            free -= len(more)
        if free <= 0:
            break
    return claimed, turns


def _cleared(tx: Tx, holder: str, ready: Execution, stuck_jobs: Sequence[int]) -> Execution | None:
    """*ready* as it is to start, if its workflow, its job's limits and *holder* all allow that."""
    cleared = None if workflows.withdraw_if_stopping(tx, ready) else reviews.cleared(tx, ready)
    return None if cleared is None or _move_aside(tx, holder, cleared, stuck_jobs) else cleared


def _move_aside(tx: Tx, holder: str, ready: Execution, stuck_jobs: Sequence[int]) -> bool:
    """If *holder* cannot run it, see that it blocks no other, and return True."""
    if_damaged = DAMAGED
    try:
        definition = tx.jobs.definition(ready.revision)
        if_damaged = secret_params.DAMAGED
        execution_secrets.params_of(tx, ready)
        if not (
            stuck_functions.too_many(stuck_jobs, ready.job_id)
            and stuck_functions.can_stick(definition)
        ):
            return False
        _pass_over(tx, ready, message("worker_stuck", "The worker has too many stuck functions."))
    except PepperMissing as error:
        _pass_over(tx, ready, error.detail)
    except Damaged:
        finish(tx, ready.start(holder, tx.now, tx.now), Outcome(Status.FAILED, if_damaged))
    return True


def _alike(tx: Tx, first: Execution, most: int) -> list[Execution]:
    """The next executions of the job of *first*, while nothing sets them apart from it."""
    following = [each for each in tx.queue.take_like(first, most + 1) if each.id != first.id]
    job = tx.jobs.get(first.tenant, first.job_id) if following else None
    if job is None or reviews.is_limited(job):
        return []
    alike = takewhile(
        lambda each: (
            each.revision == first.revision
            and each.parent_id == first.parent_id
            and not each.secret_params
            and not each.lacks_approval(job.rules)
        ),
        following[:most],
    )
    return list(alike)


def _started(tx: Tx, holder: str, policy: Policy, ready: Execution) -> Claimed:
    definition = tx.jobs.definition(ready.revision)
    lease_end = definition.lease_end(tx.now, tx.now, policy.lease)
    secrets = execution_secrets.params_of(tx, ready)
    return Claimed(ready.start(holder, lease_end, tx.now), definition, secrets)


def _finished(tx: Tx, held: Execution, outcome: Outcome) -> Execution:
    finished = held.finish(outcome, _rules(tx, held), tx.now)
    execution_secrets.keep_result(tx, finished, outcome)
    return finished


def _renewed(tx: Tx, policy: Policy, held: Execution) -> Execution:
    definition = tx.jobs.definition(held.revision)
    end = definition.lease_end(held.started_at or tx.now, tx.now, policy.lease)
    return replace(held, lease_ends_at=end)


def _pass_over(tx: Tx, ready: Execution, reason: str) -> None:
    later = ready.wait(Wait.RETRY, tx.now, tx.now + PASS_OVER)
    lifecycle.advance(tx, replace(later, reason=reason))


def _rules(tx: Tx, execution: Execution) -> Rules:
    try:
        return tx.jobs.definition(execution.revision).rules
    except Damaged:
        return Rules(retries=0)
