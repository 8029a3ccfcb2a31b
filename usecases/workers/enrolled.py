"""What the worker protocol adds to `attempts`: keys for claims, presence, and checks of reports."""

import hashlib
from collections.abc import Sequence
from itertools import count, takewhile

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.devices import Claim
from oncegate.domain.access.principals import DevicePrincipal
from oncegate.domain.errors import Invalid
from oncegate.domain.messages import Message
from oncegate.domain.policy import Policy
from oncegate.domain.queue.turns import Turns
from oncegate.domain.runs import results
from oncegate.domain.runs.executions import MAX_REASON, UUID, Outcome, Status
from oncegate.domain.runs.output import KEPT, MAX_SIZE
from oncegate.domain.values import Frozen, replace
from oncegate.domain.workers.workers import REPORT_EVERY, WorkerRecord
from oncegate.ports.store import urgent
from oncegate.ports.transaction import Tx
from oncegate.ports.work import Ack, Reply, Report
from oncegate.ports.worker_protocol import (
    PROTOCOL,
    Announcement,
    CheckInAnswer,
    CheckInRequest,
    News,
    Profile,
    WatchRequest,
    Wording,
)
from oncegate.usecases.access.authorization import authorize, lock_device
from oncegate.usecases.runs import timers
from oncegate.usecases.workers import attempts, backlogs
from oncegate.usecases.workers.answers import Claimed
from oncegate.usecases.workers.attempts import Enrolled


class CheckedIn(Frozen):
    answer: CheckInAnswer
    turns: Turns
    deferred: Sequence[Report]
    """The reports whose outcome needs a lock that was taken. Pass them to `report`."""


def require_known(profile: Profile) -> None:
    if not 1 <= profile.protocol <= PROTOCOL:
        raise Invalid(
            f"This gate speaks the worker protocol up to version {PROTOCOL}; "
            "upgrade the gate before its workers."
        )


def checked(request: CheckInRequest) -> CheckInRequest:
    """Refuse reports that no honest worker sends. This is too slow for a transaction."""
    reports = (_checked(each, request.wordings.get(each.execution_id)) for each in request.reports)
    return replace(request, reports=tuple(reports))


@urgent
def check_in(
    tx: Tx, caller: DevicePrincipal, policy: Policy, request: CheckInRequest, turns: Turns
) -> CheckedIn:
    """Store `checked` reports, and claim, or else return what the request's key claimed before."""
    caller = lock_device(tx, caller, Action.WORK_AS_WORKER)
    held = tx.queue.held_by(caller.actor)
    own, bare = list[Report](), list[Ack]()
    for each in request.reports:  # A report on another's execution must not even lock it.
        if each.execution_id in held or tx.device_claims.of(caller.device_id, each.execution_id):
            own.append(each)
        else:
            bare.append(Ack(each.execution_id, each.attempt))
    earlier = _claims(tx, caller, request.key)
    free = 0 if earlier else request.free
    result = attempts.check_in(tx, Enrolled(caller, request.profile), policy, own, free, turns)
    for place, claimed in enumerate(result.claimed):
        begun, key = claimed.execution, _digest(request.key, place)
        tx.device_claims.add(Claim(caller.device_id, key, begun.id, begun.attempt))
    if earlier:
        result = replace(result, claimed=_claimed_again(tx, caller, policy, earlier))
    cancelled = frozenset(key for key, cancelling in held.items() if cancelling)
    reply = Reply((*result.acks, *bare), result.assignments, cancelled)
    deferred = [each for reports in result.deferred.values() for each in reports]
    return CheckedIn(CheckInAnswer(reply, bool(earlier or result.claimed)), result.turns, deferred)


def report(
    tx: Tx, caller: DevicePrincipal, policy: Policy, profile: Profile, deferred: Sequence[Report]
) -> tuple[Ack, ...]:
    return attempts.report(tx, Enrolled(caller, profile), policy, deferred).acks


def news(tx: Tx, caller: DevicePrincipal, request: WatchRequest) -> News | None:
    """What a watching worker does not know yet. This is a read, so idle workers cost no writes."""
    present = authorize(tx, caller, Action.WORK_AS_WORKER)
    cancelled = frozenset(key for key, asked in tx.queue.held_by(caller.actor).items() if asked)
    has_work = request.key is not None and (
        present != caller  # Its labels or grant have changed, and with them what it waits for.
        or tx.device_claims.get(caller.device_id, _digest(request.key, 0)) is not None
        or timers.seconds_until_due(tx) == 0
        or bool(
            backlogs.granted_jobs(tx, Enrolled(present, request.profile).claimant, present.grant)
        )
    )
    return News(has_work, cancelled) if has_work or cancelled - request.cancelled else None


def is_announced(tx: Tx, caller: DevicePrincipal, profile: Profile, said: Announcement) -> bool:
    """Whether the worker's record is recent, and says the same."""
    caller = authorize(tx, caller, Action.WORK_AS_WORKER, just_admitted=True)
    known = tx.workers.get(caller.actor)
    return (
        known is not None
        and abs(tx.now - known.seen_at) < REPORT_EVERY
        and (known.claimant, known.version, known.concurrency)
        == (Enrolled(caller, profile).claimant, said.version, said.concurrency)
    )


def announce(tx: Tx, caller: DevicePrincipal, profile: Profile, said: Announcement) -> None:
    caller = lock_device(tx, caller, Action.WORK_AS_WORKER)
    if said.boot_id is not None:  # A new process replaces the record, and with it `started_at`.
        tx.workers.remove(caller.actor)
    claimant = Enrolled(caller, profile).claimant
    tx.workers.put(WorkerRecord(claimant, said.version, said.concurrency, tx.now, tx.now))


def _digest(key: str, place: int) -> bytes:
    return hashlib.sha256(f"{key} {place}".encode()).digest()


def _claims(tx: Tx, caller: DevicePrincipal, key: str) -> list[Claim]:
    found = (tx.device_claims.get(caller.device_id, _digest(key, place)) for place in count())
    return [*filter(None, takewhile(bool, found))]


def _claimed_again(
    tx: Tx, caller: DevicePrincipal, policy: Policy, claims: Sequence[Claim]
) -> list[Claimed]:
    """The attempts of a lost answer that are still held. The worker has begun none of them."""
    attempt_of = {each.execution_id: each.attempt for each in claims}
    locked = {each.id: each for each in tx.executions.lock_all(attempt_of)}
    held = [
        attempts.renew(tx, policy, each)
        for each in filter(None, map(locked.get, attempt_of))
        if each.is_held_by(caller.actor, attempt_of[each.id])
    ]
    tx.executions.save(*held)
    return [
        attempts.as_claimed(tx, policy, each, tx.jobs.definition(each.revision)) for each in held
    ]


def _checked(report: Report, wording: Wording | None) -> Report:
    printed = report.printed
    sent = len(printed.head) + len(printed.tail)
    if not (UUID.fullmatch(report.execution_id) and 1 <= report.attempt < 2**31):
        raise Invalid("A report must name an execution's id and the number of an attempt.")
    if sent > KEPT:
        raise Invalid("A report holds at most 1 MiB of output.")
    # Bytes are dropped only in front of a tail.
    if printed.size < sent or (printed.size > sent and not printed.tail):
        raise Invalid("The size of a report's output does not agree with its head and tail.")
    if not 0 <= report.offset <= MAX_SIZE - printed.size:
        raise Invalid("The offset or size of a report's output is out of range.")
    return replace(report, outcome=report.outcome and _checked_outcome(report.outcome, wording))


def _checked_outcome(outcome: Outcome, wording: Wording | None) -> Outcome:
    if not outcome.status.final or outcome.status is Status.SKIPPED:
        raise Invalid(f"An attempt cannot end as {outcome.status}.")
    if abs(outcome.exit_code or 0) >= 2**31:
        raise Invalid("An outcome's exit code is out of range.")
    reason = outcome.reason and outcome.reason[:MAX_REASON]
    if reason and wording:
        reason = Message(reason, wording.code, wording.arguments)
    result, whole = (
        None if each is None else results.parse(each.encode())
        for each in (outcome.result, outcome.whole_result)
    )
    return replace(outcome, reason=reason, result=result, whole_result=whole)
