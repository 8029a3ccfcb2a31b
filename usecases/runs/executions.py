"""Looking at executions, cancelling them, and announcing them again."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from msgspec import field

from oncegate.domain import filters
from oncegate.domain.access import audit, devices
from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import (
    AdminPrincipal,
    DevicePrincipal,
    Principal,
    ServicePrincipal,
    Staff,
    covers,
)
from oncegate.domain.alerts.deliveries import Delivery, DeliveryStatus
from oncegate.domain.errors import Conflict, ExecutionAccessDenied, ExecutionNotFound, Invalid
from oncegate.domain.messages import message
from oncegate.domain.paging import Page, Paging
from oncegate.domain.runs import output, transcripts
from oncegate.domain.runs.evidence import Evidence
from oncegate.domain.runs.executions import SHORT_ID, UUID, Execution, ExecutionSummary
from oncegate.domain.values import Frozen
from oncegate.domain.workflows.fan_outs import Counts
from oncegate.ports.store import consistent, urgent, uses_reserve
from oncegate.ports.transaction import Tx
from oncegate.usecases.access import granted_jobs
from oncegate.usecases.access.authorization import authorize
from oncegate.usecases.alerts.deliveries import receiver_name
from oncegate.usecases.runs import lifecycle, output_parts, search
from oncegate.usecases.workflows import progress, resumes

E = TypeVar("E", bound=ExecutionSummary)

SHORT_ID_REACH = 100_000
"""How many of a tenant's latest executions are searched for a short id.

An index on id suffixes would cover them all, but would slow down every trigger.
"""


class Detail(Frozen):
    execution: Execution
    output: str
    evidence: Sequence[Evidence]
    deliveries: Sequence[Delivery]
    offset: int
    """The byte offset at which the next read of the output continues."""
    steps: Sequence[progress.StepProgress] = ()
    workflow: ExecutionSummary | None = None
    """The workflow that the execution is a step of, if the caller may see it."""
    parts: Sequence[transcripts.Part] = ()
    """The same output, by attempt."""
    receiver_names: Mapping[str, str | None] = field(default_factory=dict)
    """The name of each delivery's receiver, by delivery id."""
    device_names: Mapping[str, str] = field(default_factory=dict)
    """The name of each device that held an attempt, by device id."""
    reruns: Sequence[ExecutionSummary] = ()
    """The execution's reruns that the caller may see, oldest first."""
    items: Counts | None = None
    start: int = 0
    """The byte offset at which `output` begins."""
    job_exists: bool = True


class OutputPart(Frozen):
    execution: Execution
    parts: Sequence[transcripts.Part]
    span: range


class Report(Frozen):
    """An execution as a service token sees it.

    It has output and a result only if the job shares them.
    """

    execution: ExecutionSummary
    output: str | None = None
    result: str | None = None


def find(fetch: Callable[[str], E | None], caller: Principal, execution_id: str) -> E:
    execution_id = execution_id.lower()
    execution = fetch(execution_id) if UUID.fullmatch(execution_id) else None
    if execution is None or execution.tenant != caller.tenant or _is_hidden(execution, caller):
        raise ExecutionNotFound
    return execution


def require_granted(
    caller: ServicePrincipal | DevicePrincipal, execution: ExecutionSummary
) -> None:
    if not caller.grant.covers(execution.job_name, execution.job_group):
        raise ExecutionAccessDenied


def summary(
    tx: Tx, caller: ServicePrincipal, execution_id: str, action: Action, just_admitted: bool = False
) -> ExecutionSummary:
    caller = authorize(tx, caller, action, just_admitted=just_admitted)
    execution = find(tx.executions.summary, caller, execution_id)
    require_granted(caller, execution)
    return execution


@consistent
def report(
    tx: Tx, caller: ServicePrincipal, execution_id: str, action: Action = Action.FOLLOW_EXECUTIONS
) -> Report:
    execution = summary(tx, caller, execution_id, action)
    if is_shared(tx, execution):
        whole = find(tx.executions.get, caller, execution_id)
        return Report(execution, _excerpt(tx, whole, 0).text, whole.result)
    return Report(execution)


def is_shared(tx: Tx, execution: ExecutionSummary) -> bool:
    """Whether the job shared its output when the execution was accepted, and still shares it."""
    job = tx.jobs.get(execution.tenant, execution.job_id) if execution.shares_output else None
    return job is not None and job.rules.share_output


def require_own(tx: Tx, caller: ServicePrincipal, execution_id: str) -> None:
    authorize(tx, caller, Action.FOLLOW_OWN_EXECUTIONS)
    _require_own(caller, find(tx.executions.get, caller, execution_id))


def get(tx: Tx, caller: Staff, execution_id: str) -> Execution:
    caller = authorize(tx, caller, Action.READ_EXECUTIONS)
    return find(tx.executions.get, caller, execution_id)


def identified(tx: Tx, caller: Staff, execution_id: str) -> Execution:
    """Like `get`, but the id may be whole or short."""
    caller = authorize(tx, caller, Action.READ_EXECUTIONS)
    return find(tx.executions.get, caller, _whole_id(tx, caller, execution_id))


@consistent
def detail(
    tx: Tx, caller: Staff, execution_id: str, offset: int = 0, most: int | None = None
) -> Detail:
    """Return everything that is shown about an execution. The id may be whole or short.

    If more than *most* bytes of output follow *offset*, only about that many are read, at the end.
    """
    caller = authorize(tx, caller, Action.READ_EXECUTIONS)
    execution = find(tx.executions.get, caller, _whole_id(tx, caller, execution_id))
    if most is not None and execution.output_size - offset > most:
        chunks, span = output_parts.ending_at(tx, execution, execution.output_size, most)
        offset = max(offset, span.start)
    else:
        chunks = _chunks(tx, execution, offset)
    job = tx.jobs.get(execution.tenant, execution.job_id)
    printed = output.excerpt(chunks, offset, execution.output_size, execution.status.final)
    reached = transcripts.settled(printed)
    parts = transcripts.parts(execution, chunks, range(offset, reached))
    evidence, deliveries = tx.evidence.of(execution.id), tx.deliveries.of(execution.id)
    steps = (
        progress.of(tx, caller, execution)
        if execution.is_workflow and not execution.fan_out
        else ()
    )
    parent = tx.executions.summary(execution.parent_id) if execution.parent_id else None
    workflow = None if parent is None or _is_hidden(parent, caller) else parent
    return Detail(
        progress.as_seen_by(tx, caller, execution),
        printed.text,
        evidence,
        deliveries,
        reached,
        steps,
        workflow,
        parts,
        {each.id: receiver_name(tx, each.revision, each.position) for each in deliveries},
        _device_names(tx, execution),
        [each for each in tx.executions.reruns(execution.id) if not _is_hidden(each, caller)],
        items=progress.counts(tx, execution.id, execution.item_count),
        start=offset,
        job_exists=job is not None and not job.pruned,
    )


@consistent
def output_part(
    tx: Tx, caller: Staff, execution_id: str, offset: int, size: int, backwards: bool
) -> OutputPart:
    """Return about *size* bytes of output, which start at *offset* or, *backwards*, end there."""
    execution = get(tx, caller, execution_id)
    read = output_parts.ending_at if backwards else output_parts.starting_at
    chunks, span = read(tx, execution, offset, size)
    return OutputPart(execution, transcripts.parts(execution, chunks, span), span)


def resumable_workflow(tx: Tx, caller: Staff, step_id: str) -> Execution | None:
    """Return the outermost workflow around the step, if it is visible and can be resumed."""
    caller = authorize(tx, caller, Action.READ_EXECUTIONS)
    outermost = progress.outermost(tx, caller, find(tx.executions.summary, caller, step_id))
    workflow = tx.executions.get(outermost.id) if outermost else None
    if workflow is None or (workflow.fan_out and not workflow.fan_out.labels):
        return None
    try:
        resumes.require_resumable(tx, workflow.require_failed_workflow().id)
    except Conflict:
        return None
    return workflow


@consistent
def excerpt(tx: Tx, caller: Staff, execution_id: str, offset: int = 0) -> output.Excerpt:
    return _excerpt(tx, get(tx, caller, execution_id), offset)


@consistent
def page(
    tx: Tx, caller: Staff, paging: Paging, where: filters.Executions = filters.Executions()
) -> Page[Execution]:
    caller = authorize(tx, caller, Action.READ_EXECUTIONS)
    grant = granted_jobs.narrowed_grant(tx, caller, where.job)
    if where.grep is not None:
        found = search.in_output(tx, caller.tenant, grant, where, paging)
    else:
        found = tx.executions.page(caller.tenant, grant, where, paging)
    return found.map(lambda each: progress.as_seen_by(tx, caller, each))


@urgent
@uses_reserve
def cancel(tx: Tx, caller: Staff, execution_id: str) -> Execution:
    caller = authorize(tx, caller, Action.CANCEL_EXECUTIONS)
    return _cancel(tx, caller, _lock_to_cancel(tx, caller, execution_id))


@uses_reserve
def cancel_own(tx: Tx, caller: ServicePrincipal, execution_id: str) -> ExecutionSummary:
    caller = authorize(tx, caller, Action.CANCEL_OWN_EXECUTIONS)
    execution = _lock_to_cancel(tx, caller, execution_id)
    require_granted(caller, execution)
    _require_own(caller, execution)
    return _cancel(tx, caller, execution)


def redeliver(tx: Tx, caller: Staff, execution_id: str) -> Execution:
    """Retry the execution's failed deliveries with their original event ids. This is idempotent."""
    caller = authorize(tx, caller, Action.REDELIVER)
    # Lock the execution, so that retention either sees the pending deliveries or has deleted it.
    execution = find(tx.executions.lock, caller, execution_id)
    failed = [d for d in tx.deliveries.of(execution.id) if d.status is DeliveryStatus.FAILED]
    for delivery in failed:
        tx.deliveries.requeue(delivery.revive(tx.now))
    if failed:
        action, after = "execution.redeliver", {"deliveries": [each.id for each in failed]}
        tx.audit.add(
            audit.event(caller, tx.now, action, execution.id, None, after, execution.job_id)
        )
    return execution


def _is_hidden(execution: ExecutionSummary, asker: Principal) -> bool:
    """Whether to answer "not found": for a person outside their grant.

    Other callers get "denied".
    """
    granted = covers(asker, execution.job_name, execution.job_group)
    return isinstance(asker, AdminPrincipal) and not granted


def _device_names(tx: Tx, execution: Execution) -> Mapping[str, str]:
    if not (execution.on_device or execution.placement.labels):
        return {}
    ids = {devices.id_in(each.actor) for each in execution.events}
    found = map(tx.devices.get, sorted(filter(None, ids)))
    return {each.id: each.name for each in found if each and each.tenant == execution.tenant}


def _whole_id(tx: Tx, caller: Staff, given: str) -> str:
    """Expand a short id among the executions that the caller may see."""
    if not SHORT_ID.fullmatch(given := given.lower()):
        return given
    found = map(
        tx.executions.summary, tx.executions.ids_ending(caller.tenant, given, SHORT_ID_REACH)
    )
    match [each.id for each in found if each and not _is_hidden(each, caller)]:
        case []:
            text = message("short_id_unknown", "No recent execution has this short id.")
            raise ExecutionNotFound(text)
        case [whole]:
            return whole
    raise Invalid(
        message("short_id_shared", "Several executions have this short id; use a whole id.")
    )


def _require_own(caller: ServicePrincipal, execution: Execution) -> None:
    if execution.actor != caller.actor:
        raise ExecutionAccessDenied


def _lock_to_cancel(tx: Tx, caller: Principal, execution_id: str) -> Execution:
    """Lock the tenant, the job and the execution, in the order that the queue locks them."""
    seen = find(tx.executions.get, caller, execution_id)
    if seen.needs_tenant_lock:
        tx.pools.lock(seen.tenant)
    if seen.queued:
        tx.jobs.lock_only(seen.job_id)
    return find(tx.executions.lock, caller, execution_id)


def _cancel(tx: Tx, caller: Principal, old: Execution) -> Execution:
    new = old.cancel(caller.actor, tx.now)
    if new is not old:
        lifecycle.advance(tx, new)
        before, after = {"status": old.status}, {"status": new.status}
        event = audit.event(caller, tx.now, "execution.cancel", old.id, before, after, old.job_id)
        tx.audit.add(event)
    return new


def _excerpt(tx: Tx, execution: Execution, offset: int) -> output.Excerpt:
    chunks = _chunks(tx, execution, offset)
    return output.excerpt(chunks, offset, execution.output_size, execution.status.final)


def _chunks(tx: Tx, execution: Execution, offset: int) -> Sequence[output.Chunk]:
    return tx.output.since(execution.id, offset) if offset < execution.output_size else ()
