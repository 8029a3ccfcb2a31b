"""Claiming, renewing and finishing attempts, for workers and devices alike."""

from collections.abc import Collection, Iterable, Sequence
from datetime import timedelta
from itertools import takewhile

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.grants import Grant
from oncegate.domain.access.principals import DevicePrincipal
from oncegate.domain.errors import Damaged, PepperMissing
from oncegate.domain.jobs.jobs import DAMAGED, Definition
from oncegate.domain.jobs.placement import Claimant
from oncegate.domain.jobs.rules import Rules
from oncegate.domain.jobs.targets import Command, OnDevice
from oncegate.domain.messages import message
from oncegate.domain.policy import Policy
from oncegate.domain.queue.turns import Turns
from oncegate.domain.runs import output, secret_params
from oncegate.domain.runs.executions import Execution, Outcome, Status, Wait
from oncegate.domain.runs.output import NewOutput
from oncegate.domain.values import Frozen, replace
from oncegate.domain.workers import contact, stuck_functions
from oncegate.ports.store import urgent, uses_reserve
from oncegate.ports.transaction import Tx
from oncegate.ports.work import Report
from oncegate.ports.worker_protocol import Profile
from oncegate.usecases.access.authorization import lock_device
from oncegate.usecases.queue import completion, execution_secrets, pausing
from oncegate.usecases.runs import lifecycle, reviews, timers
from oncegate.usecases.workers import backlogs
from oncegate.usecases.workers.answers import CheckInResult, Claimed, acknowledge
from oncegate.usecases.workflows import inputs, workflows

PASS_OVER = timedelta(seconds=5)
"""How long an execution is left for another worker when this one cannot run it."""

_FIRST = Turns()


class Enrolled(Frozen):
    """A device of the kind `worker`, with what it says that it is able to do."""

    caller: DevicePrincipal
    profile: Profile

    @property
    def claimant(self) -> Claimant:
        return Claimant(
            self.caller.actor,
            self.caller.tenant,
            users=frozenset(self.profile.users),
            machine=self.caller.name,
            labels=self.caller.labels,
            stuck_jobs=self.profile.stuck_jobs,
            only_labelled=True,
            enrolled=True,
        )


Worker = Claimant | Enrolled | DevicePrincipal
"""Only a process that has the database describes itself. Any other is known by its credential."""


@urgent
def check_in(
    tx: Tx,
    worker: Worker,
    policy: Policy,
    reports: Sequence[Report],
    free: int,
    turns: Turns = _FIRST,
) -> CheckInResult:
    """Store a worker's reports, and claim for its free slots, in one commit.

    A worker may serve every tenant, so this waits for no tenant's or execution's lock. The outcomes
    that need such a wait are returned as `deferred`, for `report` to store.
    """
    claimant, grant = _identify(tx, worker)
    ids = {each.execution_id for each in reports}
    locked = tx.executions.lock_all(ids, wait=False)
    in_use = [*filter(None, map(tx.executions.get, ids - {each.id for each in locked}))]
    ending = {each.execution_id: each for each in reports if each.ends_attempt}
    # A step's heartbeat counts too, because cancelling a workflow locks the tenant, then the step.
    moving = (each for each in locked if each.id in ending or each.parent_id)
    busy = tx.pools.try_locks({each.tenant for each in moving if each.needs_tenant_lock})
    skipped = {each.id for each in in_use}
    reports = [each for each in reports if each.execution_id not in skipped]
    result = _store(tx, claimant.name, policy, reports, locked, busy, trusted=grant is None)
    deferred: dict[str, list[Report]] = {}
    for each in (*in_use, *(each for each in locked if each.tenant in busy)):
        if each.id in ending and contact.awaits_outcome(
            each, claimant.name, ending[each.id].attempt
        ):
            deferred.setdefault(each.tenant, []).append(ending[each.id])
    claimed = list[Claimed]()
    if free:
        timers.release_due(tx, wait=False)
        claimed, turns = _claim_up_to(tx, claimant, grant, policy, free, turns)
    return replace(result, now=tx.now, claimed=claimed, turns=turns, deferred=deferred)


def report(tx: Tx, worker: Worker, policy: Policy, reports: Sequence[Report]) -> CheckInResult:
    """Store a worker's reports, waiting for the locks that they need."""
    claimant, grant = _identify(tx, worker)
    for each in reports:
        seen = tx.executions.get(each.execution_id) if each.ends_attempt else None
        if seen and seen.needs_tenant_lock:
            tx.pools.lock(seen.tenant)
    locked = tx.executions.lock_all({each.execution_id for each in reports})
    return _store(tx, claimant.name, policy, reports, locked, (), trusted=grant is None)


@uses_reserve
def report_cancelled(tx: Tx, worker: Worker, policy: Policy, end: Report) -> CheckInResult:
    """Store the end of a cancelled attempt on a full disk, and so without its last output."""
    return report(tx, worker, policy, [end])


def claim_next(tx: Tx, worker: Worker, policy: Policy, turns: Turns = _FIRST) -> CheckInResult:
    """Claim the execution whose turn it is, for one slot."""
    claimed, turns = _claim_up_to(tx, *_identify(tx, worker), policy, 1, turns)
    return CheckInResult(tx.now, claimed, turns)


def claim(
    tx: Tx, claimant: Claimant, policy: Policy, execution_id: str, turns: Turns = _FIRST
) -> CheckInResult:
    """Claim for a broker's message, unless the message is a repeat or out of date.

    A broker delivers in the order of sending. So if it is another job's turn, that job's execution
    is claimed, and the one that the message names is sent again.
    """
    timers.release_due(tx, wait=False)
    named = tx.executions.lock(execution_id)
    if named is None or not named.ready or not claimant.can_take(named.tenant, named.placement):
        return CheckInResult(tx.now, turns=turns)
    chosen, turns = next(backlogs.takeable(tx, claimant, None, turns), (named, turns))
    if chosen.job_id == named.job_id:
        chosen = named
    cleared = _cleared(tx, claimant, chosen)
    claimed = [_started(tx, claimant, None, policy, cleared)] if cleared else []
    tx.executions.save(*(each.execution for each in claimed))
    if chosen is not named or not claimed:  # It may still be ready, in a pool that is full.
        tx.queue.mark_unsent(named.id)
    return CheckInResult(tx.now, claimed, turns)


def overdue(tx: Tx) -> Sequence[str]:
    return tx.queue.overdue(100)


@urgent
def expire(tx: Tx, execution_id: str, outage: contact.Outage | None = None) -> Execution | None:
    """End an attempt whose lease has run out, unless it was renewed or can be extended."""
    held = completion.lock(tx, execution_id)
    if held is None or held.lease_ends_at is None or held.leased(tx.now):
        return None
    rules = _rules(tx, held)
    if extended := contact.wait_longer(held, rules, outage, tx.now):
        tx.executions.save(extended)
        return None
    expired = held.expire(rules, tx.now)
    lifecycle.advance(tx, expired)
    return expired


def _identify(tx: Tx, worker: Worker) -> tuple[Claimant, Grant | None]:
    """A device's name, tenant and grant come from its credential, which is read again here."""
    if isinstance(worker, Claimant):
        return worker, None
    if isinstance(worker, Enrolled):
        present = lock_device(tx, worker.caller, Action.WORK_AS_WORKER)
        return replace(worker, caller=present).claimant, present.grant
    device = lock_device(tx, worker)
    return Claimant(device.actor, device.tenant), device.grant


def _store(
    tx: Tx,
    holder: str,
    policy: Policy,
    reports: Sequence[Report],
    locked: Iterable[Execution],
    busy: Collection[str],
    *,
    trusted: bool,
) -> CheckInResult:
    """Apply the reports that pass the fence. An attempt of a *busy* tenant is only renewed.

    A *trusted* holder's own clock keeps its lease alive when the wall clock jumps forward.
    """
    rows, renewed, finished = {each.id: each for each in locked}, {}, {}
    unanswered = set()
    for each in reports:
        held, key = rows.get(each.execution_id), (each.execution_id, each.attempt)
        if held is None or not contact.awaits_outcome(held, holder, each.attempt):
            continue
        if not held.is_held_by(holder, each.attempt):
            if each.ends_attempt and held.tenant in busy:
                unanswered.add(key)
            else:
                rows[held.id] = _store_late(tx, holder, held, each)
            continue
        in_time = (trusted and each.within_lease) or held.leased(tx.now)
        if not in_time and contact.extension(held) is None:
            continue
        del rows[held.id]  # A second report on the same attempt would see a stale row.
        held = _keep_output(tx, held, each.printed.without(held.output_size - each.offset))
        if each.outcome and each.ends_attempt and held.tenant not in busy:
            finished[key] = _finished(tx, held, each.outcome)
        else:
            renewed[key] = renew(tx, policy, held)
    tx.executions.save(*renewed.values())
    lifecycle.advance(tx, *finished.values())
    stored = renewed | finished
    rows |= {each.id: each for each in stored.values()}
    acks = tuple(
        acknowledge(each, holder, rows.get(each.execution_id), stored, tx.now)
        for each in reports
        if (each.execution_id, each.attempt) not in unanswered
    )
    return CheckInResult(tx.now, stored=stored, acks=acks)


def _store_late(tx: Tx, holder: str, lost: Execution, news: Report) -> Execution:
    """Store a report on an attempt that has been called `LOST`."""
    late = lost
    if lost.attempt == news.attempt:  # Otherwise the retry's output has taken its place.
        late = _keep_output(tx, lost, news.printed.without(lost.output_size - news.offset))
    if news.outcome and news.ends_attempt:
        rules = _rules(tx, lost)
        late = contact.report_late(late, holder, news.attempt, news.outcome, rules, tx.now)
        if late.result is not None and lost.result is None:
            execution_secrets.keep_result(tx, late, news.outcome)
    if late.status is not lost.status:
        lifecycle.advance(tx, late)
    elif late != lost:
        tx.executions.save(late)
    return late


def _keep_output(tx: Tx, execution: Execution, printed: NewOutput) -> Execution:
    """Store new output. The caller saves the execution that is returned."""
    total = execution.output_size + printed.size
    if not printed.size or total > output.MAX_SIZE:
        return execution
    limit = _rules(tx, execution).output_limit
    tx.output.add(execution.id, printed.chunks(execution.output_size, limit))
    if dropped := output.cut(total, limit):
        tx.output.drop(execution.id, dropped)
    return replace(execution, output_size=total)


def _claim_up_to(
    tx: Tx, claimant: Claimant, grant: Grant | None, policy: Policy, free: int, turns: Turns
) -> tuple[list[Claimed], Turns]:
    claimed: list[Claimed] = []
    for ready, next_turns in backlogs.takeable(tx, claimant, grant, turns):
        # A job with two turns in a row is the only one with work, so it gets the other slots.
        alone, turns, free = next_turns == turns, next_turns, free - 1
        if first := _cleared(tx, claimant, ready):
            more = _alike(tx, first, free) if alone and free else []
            started = [_started(tx, claimant, grant, policy, each) for each in (first, *more)]
            tx.executions.save(*(each.execution for each in started))
            claimed += started
            free -= len(more)
        if free <= 0:
            break
    return claimed, turns


def _cleared(tx: Tx, claimant: Claimant, ready: Execution) -> Execution | None:
    """Return the execution to start, or None if its workflow, limits or claimant prevent that."""
    cleared = None if workflows.withdraw_if_stopping(tx, ready) else reviews.cleared(tx, ready)
    return None if cleared is None or _move_aside(tx, claimant, cleared) else cleared


def _move_aside(tx: Tx, claimant: Claimant, ready: Execution) -> bool:
    """If the claimant cannot run *ready*, postpone or fail the execution, and return True."""
    if_damaged = DAMAGED
    try:
        definition = tx.jobs.definition(ready.revision)
        if_damaged = secret_params.DAMAGED
        execution_secrets.params_of(tx, ready)
        if not (
            stuck_functions.too_many(claimant.stuck_jobs, ready.job_id)
            and stuck_functions.can_stick(definition)
        ):
            return False
        _pass_over(tx, ready, message("worker_stuck", "The worker has too many stuck functions."))
    except PepperMissing as error:
        _pass_over(tx, ready, error.detail)
    except Damaged:
        started = ready.start(claimant.name, tx.now, tx.now)
        lifecycle.advance(tx, _finished(tx, started, Outcome(Status.FAILED, if_damaged)))
    return True


def _alike(tx: Tx, first: Execution, most: int) -> list[Execution]:
    """The next executions of the same job that may start on the checks that *first* passed."""
    following = [each for each in tx.queue.take_like(first, most + 1) if each.id != first.id]
    job = tx.jobs.get(first.tenant, first.job_id) if following else None
    if job is None or reviews.is_limited(job):
        return []
    alike = takewhile(
        lambda each: (
            each.revision == first.revision
            and each.parent_id == first.parent_id
            and each.despite_pause == first.despite_pause
            and not each.secret_params
            and not each.lacks_approval(job.rules)
        ),
        following[:most],
    )
    return list(alike)


def _started(
    tx: Tx, claimant: Claimant, grant: Grant | None, policy: Policy, ready: Execution
) -> Claimed:
    definition = tx.jobs.definition(ready.revision)
    lease_end = definition.lease_end(tx.now, tx.now, policy.lease)
    if not _outlives_gate(claimant, grant, definition):
        return as_claimed(tx, policy, ready.start(claimant.name, lease_end, tx.now), definition)
    running = ready.start(claimant.name, lease_end, tx.now, policy.extension(definition.rules))
    return as_claimed(tx, policy, contact.renew(running, lease_end), definition)


def as_claimed(tx: Tx, policy: Policy, held: Execution, definition: Definition) -> Claimed:
    secrets = execution_secrets.params_of(tx, held)
    return Claimed(held, definition, secrets, inputs.has_any(tx, held), policy.max_file_size)


def _outlives_gate(claimant: Claimant, grant: Grant | None, definition: Definition) -> bool:
    """Any job of a remote worker does, and a command of a worker that has the database."""
    if grant is not None:
        return not isinstance(definition.target, OnDevice)
    return claimant.keeps_commands and isinstance(definition.target, Command)


def _finished(tx: Tx, held: Execution, outcome: Outcome) -> Execution:
    since = held.first_started_at if outcome.asks_to_try_later else None
    paused = pausing.paused_time(tx, held, since) if since else timedelta()
    finished = held.finish(outcome, _rules(tx, held), tx.now, paused)
    execution_secrets.keep_result(tx, finished, outcome)
    return finished


def renew(tx: Tx, policy: Policy, held: Execution) -> Execution:
    definition = tx.jobs.definition(held.revision)
    end = definition.lease_end(held.started_at or tx.now, tx.now, policy.lease)
    return contact.renew(held, end)


def _pass_over(tx: Tx, ready: Execution, reason: str) -> None:
    later = ready.wait(Wait.RETRY, tx.now, tx.now + PASS_OVER)
    lifecycle.advance(tx, replace(later, reason=reason))


def _rules(tx: Tx, execution: Execution) -> Rules:
    try:
        return tx.jobs.definition(execution.revision).rules
    except Damaged:
        return Rules(retries=0)
