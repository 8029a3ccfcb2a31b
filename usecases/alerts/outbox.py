"""Adding events to the outbox for their subscribers, without repeating alerts."""

from collections.abc import Sequence
from datetime import timedelta

from oncegate.domain.alerts import alerts, payloads
from oncegate.domain.alerts.alerts import Alert
from oncegate.domain.alerts.conditions import QUIET, STEADY, Condition, ConditionKind
from oncegate.domain.alerts.deliveries import Delivery, Destination
from oncegate.domain.errors import Damaged
from oncegate.domain.jobs.jobs import Job
from oncegate.domain.jobs.receivers import (
    AlertReceiver,
    EventType,
    GateEvent,
    Receiver,
    Webhook,
)
from oncegate.domain.jobs.steps import MAX_STEPS
from oncegate.domain.runs.executions import Execution
from oncegate.domain.values import replace
from oncegate.domain.workflows import fan_outs
from oncegate.ports.transaction import Tx

_PROBLEMS = {
    EventType.FAILURE: ConditionKind.FAILING,
    EventType.MISSED: ConditionKind.MISSING,
    EventType.SLOW: ConditionKind.SLOW,
}
_SLOWNESS_LASTS = timedelta(days=1)


def add_for_execution(tx: Tx, execution: Execution, *events: EventType) -> None:
    """Add an execution's event to the outbox. Its job must be locked.

    *events* all describe the same occurrence, the most specific first. A webhook gets each one that
    it subscribes to. An alert receiver gets only the first that it subscribes to.
    """
    try:
        definition = tx.jobs.definition(execution.revision)
    except Damaged:
        return  # The receivers cannot be read, but the execution must still be able to end.
    receivers = definition.notify
    if not (receivers or definition.rules.expect_success_within):
        return
    job_id, zone = execution.job_id, definition.rules.timezone
    ended: Sequence[Condition] = ()
    if EventType.SUCCESS in events and (ended := _recover(tx, job_id)):
        events = (EventType.RECOVERED, *events)
    problem = _count_problem(tx, job_id, events[0], receivers)
    flapping = _flapping(tx, job_id, problem, ended)
    for position, receiver in enumerate(receivers):
        wanted = [event for event in events if event in receiver.on]
        source = execution.revision, position, execution.id
        if isinstance(receiver, Webhook):
            for event in wanted:
                payload = payloads.of_execution(event, execution, tx.now)
                _add(tx, tx.deliveries.destination(receiver), event, payload, *source)
            continue
        if flapping and EventType.RECOVERED in wanted:
            wanted.remove(EventType.RECOVERED)
        if not wanted or (
            problem
            and _suppress_repeat(tx, flapping or problem, receiver, execution.revision, position)
        ):
            continue
        alert = alerts.of_execution(wanted[0], execution, tx.now, zone, output=receiver.output)
        alert = alert.counting(zone, *ended, *_repeated(problem))
        if problem and flapping:
            alert = alerts.flapping(alert, execution.job_name, flapping, zone)
        if receiver.output:
            alert = _with_output(tx, alert, execution)
        destination = _lane(tx, receiver, execution.tenant, wanted[0])
        _add(tx, destination, wanted[0], alert.to_json(), *source)


def add_for_job(tx: Tx, job: Job, event: EventType, alert: Alert) -> None:
    """Add an event about the job itself, not an execution, to the outbox.

    The job must be locked.
    """
    receivers = _receivers(tx, job)
    problem = _count_problem(tx, job.id, event, receivers)
    text = alert.counting(job.rules.timezone, *_repeated(problem)).to_json()
    for position, receiver in enumerate(receivers):
        if event not in receiver.on:
            continue
        if isinstance(receiver, Webhook):
            payload = payloads.of_job(event, job, tx.now)
            _add(tx, tx.deliveries.destination(receiver), event, payload, job.revision, position)
        elif not (problem and _suppress_repeat(tx, problem, receiver, job.revision, position)):
            _add(tx, _lane(tx, receiver, job.tenant, event), event, text, job.revision, position)


def end_flapping(tx: Tx, job: Job) -> None:
    """If the job has become steady, reset its flap count and announce its state.

    It must be locked.
    """
    changes = tx.conditions.lock(ConditionKind.FLAPPING, str(job.id))
    if changes is None or not changes.expired(tx.now):
        return
    tx.conditions.remove(changes)
    if not changes.flaps():
        return
    failing = tx.conditions.get(ConditionKind.FAILING, str(job.id)) is not None
    event = EventType.FAILURE if failing else EventType.RECOVERED
    text = alerts.steady(job, failing=failing).to_json()
    for position, receiver in enumerate(_receivers(tx, job)):
        if isinstance(receiver, AlertReceiver) and event in receiver.on:
            _add(tx, _lane(tx, receiver, job.tenant, event), event, text, job.revision, position)


def add_for_gate(tx: Tx, own: Sequence[AlertReceiver], event: GateEvent, alert: Alert) -> None:
    """Announce one of the gate's own events to *own*, the receivers in the setting `notify`."""
    for position, receiver in enumerate(own):
        _add(tx, tx.deliveries.destination(receiver), event, alert.to_json(), None, position)


def is_new(tx: Tx, kind: ConditionKind, subject: str, remember: timedelta) -> bool:
    """Record that a condition holds, and return whether it is new. Only one node gets True.

    A condition is new again once it has not been recorded for *remember*.
    """
    known = tx.conditions.lock(kind, subject)
    seen = Condition(kind, subject, tx.now, expires_at=tx.now + remember)
    if known is None:
        tx.conditions.add(seen)
        return True
    tx.conditions.save(seen if known.expired(tx.now) else replace(seen, since=known.since))
    return known.expired(tx.now)


def _receivers(tx: Tx, job: Job) -> Sequence[Receiver]:
    try:
        return tx.jobs.definition(job.revision).notify
    except Damaged:
        return ()  # One damaged definition must not block the checks of other jobs.


def _count_problem(
    tx: Tx, job_id: int, event: EventType, receivers: Sequence[Receiver]
) -> Condition | None:
    """Count a failure, miss or slow run, and return its condition.

    Return None for any other event, or if no receiver needs the count.
    """
    followed = any(
        isinstance(receiver, AlertReceiver) or EventType.RECOVERED in receiver.on
        for receiver in receivers
    )
    if not followed or (kind := _PROBLEMS.get(event)) is None:
        return None
    # A success ends the other conditions. SLOW must expire instead, because slow runs succeed too.
    return _record_occurrence(
        tx, kind, job_id, _SLOWNESS_LASTS if kind is ConditionKind.SLOW else None
    )


def _record_occurrence(
    tx: Tx, kind: ConditionKind, job_id: int, lasts: timedelta | None
) -> Condition:
    known = tx.conditions.lock(kind, str(job_id))
    ongoing = known if known and not known.expired(tx.now) else Condition(kind, str(job_id), tx.now)
    condition = replace(ongoing.again(), expires_at=tx.now + lasts if lasts else None)
    (tx.conditions.save if known else tx.conditions.add)(condition)
    return condition


def _repeated(problem: Condition | None) -> Sequence[Condition]:
    return [problem] if problem and problem.occurrences > 1 else []


def _flapping(
    tx: Tx, job_id: int, problem: Condition | None, ended: Sequence[Condition]
) -> Condition | None:
    """Count a first failure or a recovery as a flap.

    Return the condition if the job is flapping.
    """
    if problem and problem.kind is ConditionKind.FAILING and problem.occurrences > 1:
        changes = tx.conditions.get(ConditionKind.FLAPPING, str(job_id))
    elif any(each and each.kind is ConditionKind.FAILING for each in (problem, *ended)):
        changes = _record_occurrence(tx, ConditionKind.FLAPPING, job_id, STEADY)
    else:
        return None
    return changes if changes and changes.flaps() and not changes.expired(tx.now) else None


def _suppress_repeat(
    tx: Tx, problem: Condition, receiver: AlertReceiver, revision: int, position: int
) -> bool:
    """Whether to suppress this alert because the receiver got one about the same problem recently.

    If not, record that it is alerted now. Nothing is suppressed for an unreachable receiver, which
    missed the last alert, or after an edit of the job, which may have fixed the address.
    """
    key = tx.deliveries.destination(receiver).key
    subject = f"{problem.subject} {problem.kind} {revision} {position}"
    told = tx.conditions.lock(ConditionKind.TOLD, subject)
    # An alert about an earlier problem, from which the job has since recovered, does not count.
    known = told and told.since == problem.since and problem.occurrences > 1 and told.quiet(tx.now)
    if known and not tx.conditions.get(ConditionKind.UNREACHABLE, key):
        return True
    renewed = Condition(ConditionKind.TOLD, subject, problem.since, 0, tx.now, tx.now + QUIET)
    (tx.conditions.save if told else tx.conditions.add)(renewed)
    return False


def _recover(tx: Tx, job_id: int) -> Sequence[Condition]:
    """Record a success: remove and return the job's FAILING and MISSING conditions."""
    if awaiting := tx.conditions.lock(ConditionKind.AWAITING_SUCCESS, str(job_id)):
        tx.conditions.save(replace(awaiting, since=tx.now, announced_at=None))
    kinds = ConditionKind.FAILING, ConditionKind.MISSING
    problems = [found for kind in kinds if (found := tx.conditions.lock(kind, str(job_id)))]
    for problem in problems:
        tx.conditions.remove(problem)
    return problems


def _with_output(tx: Tx, alert: Alert, execution: Execution) -> Alert:
    """Add the end of the output to *alert*.

    For a workflow or a fan-out, use the output of its first failed step or item.
    """
    path = []
    while execution.is_workflow:
        failed = tx.workflows.children(execution.id, fan_outs.FAILED, MAX_STEPS)
        if not failed or (step := tx.executions.get(min(failed))) is None:
            break
        execution = step
        path.append(step.step or str(step.item))
    return alert.with_output(_tail(tx, execution), "/".join(path) or None)


def _lane(tx: Tx, receiver: AlertReceiver, tenant: str, event: EventType) -> Destination:
    destination = tx.deliveries.destination(receiver)
    return replace(destination, tenant=tenant, urgent=event is EventType.APPROVAL)


def _tail(tx: Tx, execution: Execution) -> str:
    """Return the end of the stored output, in which secrets are masked already."""
    start = max(execution.output_size - alerts.TAIL_BYTES, 0)
    chunks = tx.output.since(execution.id, start)
    data = b"".join(chunk.data[max(start - chunk.start, 0) :] for chunk in chunks)
    return data.decode(errors="replace")


def _add(
    tx: Tx,
    destination: Destination,
    event: str,
    payload: str,
    revision: int | None,
    position: int,
    execution_id: str | None = None,
) -> None:
    delivery = Delivery(
        id=new_event_id(tx),
        event=event,
        execution_id=execution_id,
        revision=revision,
        position=position,
        destination=destination,
        payload=payload,
        created_at=tx.now,
        updated_at=tx.now,
        due_at=tx.now,
    )
    tx.deliveries.add(delivery)


def new_event_id(tx: Tx) -> str:
    return f"msg_{tx.random(16).hex()}"
