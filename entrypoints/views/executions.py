"""Executions, as callers see them."""

from datetime import datetime
from typing import Any, Self

from msgspec.structs import asdict
from pydantic import Field

from oncegate.domain import paging
from oncegate.domain.jobs.params import Value
from oncegate.domain.queue import waits
from oncegate.domain.runs import executions, results
from oncegate.domain.runs.causes import TriggerType
from oncegate.domain.runs.executions import Status
from oncegate.domain.runs.resources import Resources
from oncegate.entrypoints.views.base import Page, View
from oncegate.entrypoints.views.deliveries import Delivery
from oncegate.entrypoints.views.items import ItemCounts
from oncegate.entrypoints.views.steps import Step
from oncegate.entrypoints.views.targets import masked_target
from oncegate.usecases.runs import approvals
from oncegate.usecases.runs.executions import Detail


class Execution(View):
    id: str
    job_id: int
    job_name: str
    job_group: str
    trigger_type: TriggerType
    status: Status
    trigger_time: datetime
    start_time: datetime | None
    end_time: datetime | None
    duration: int | None
    """Of the last attempt, in milliseconds."""
    retry_count: int
    cause: str | None = None
    """What started it, such as `token`, `console` or `schedule`. More causes may be added."""
    waiting_for: str | None = None
    """Why it has not started, such as `approval`, `pool` or `worker`. More may be added."""
    output: str | None = Field(default=None, exclude_if=lambda output: output is None)
    """At the service door, only where the job sets `share_output`."""
    result: dict[str, Any] | None = Field(default=None, exclude_if=lambda result: result is None)
    """The last attempt's JSON object, if it left one. It is shown wherever `output` is."""
    parent_id: str | None = None
    """The workflow that it is a step of."""

    @classmethod
    def of(cls, execution: executions.ExecutionSummary, **more: Any) -> Self:
        return cls(
            id=execution.id,
            job_id=execution.job_id,
            job_name=execution.job_name,
            job_group=execution.job_group,
            trigger_type=execution.trigger_type,
            status=execution.status,
            trigger_time=execution.triggered_at,
            start_time=execution.started_at,
            end_time=execution.ended_at,
            duration=execution.duration,
            retry_count=execution.retry_count,
            cause=execution.cause,
            waiting_for=execution.shown_wait,
            parent_id=execution.parent_id,
            **more,
        )


class ExecutionRecord(Execution):
    """An execution in a list, for admins, commands and the library."""

    params: dict[str, Value]
    secret_params: list[str] = Field(default_factory=list)
    """The names of those that are shown as `***`. A rerun must send them again."""
    actor: str
    scheduled_for: datetime | None
    exit_code: int | None
    reason: str | None
    worker: str | None
    run_at: datetime | None = None
    """It does not run before this time."""
    waiting_reason: str | None = None
    """`waitingFor` as a sentence, with the pool or the kind of worker that it needs."""
    step: str | None = None
    """Its name in its workflow."""
    item: int | None = None
    """Its index, from 0, in the fan-out that `parentId` names."""
    item_count: int | None = None
    """For a fan-out: the length of its list."""
    rerun_of: str | None = None
    """The id of the execution that this one reruns."""
    cpu_time: int | None = None
    """Of the last attempt of a command or an isolated job, in milliseconds."""
    peak_memory: int | None = None
    """Of that attempt, in bytes. It is missing if the attempt was too short to be measured."""

    @classmethod
    def whole(cls, execution: executions.Execution, **more: Any) -> Self:
        return cls.of(
            execution,
            params=execution.params,
            secret_params=sorted(execution.secret_params),
            actor=execution.actor,
            scheduled_for=execution.scheduled_for,
            exit_code=execution.exit_code,
            reason=execution.reason,
            worker=execution.holder,
            run_at=execution.run_at,
            waiting_reason=waits.explain(execution),
            step=execution.step,
            item=execution.item,
            item_count=execution.item_count,
            rerun_of=execution.rerun_of,
            **_used(execution.resources),
            **more,
        )


class Event(View):
    time: datetime
    event: str
    """A status in lower case, `try_later`, `cancel_requested`, `approved`, `out_of_contact` or
    `reported_late`."""
    attempt: int
    actor: str | None
    reason: str | None
    cpu_time: int | None = None
    """At the end of an attempt, in milliseconds."""
    peak_memory: int | None = None
    """At the end of an attempt, in bytes."""

    @classmethod
    def of(cls, event: executions.Event) -> Self:
        return cls(
            time=event.time,
            event=event.event,
            attempt=event.attempt,
            actor=event.actor,
            reason=event.reason,
            **_used(event.resources),
        )


class Evidence(View):
    id: str
    sha256: str
    size: int
    file_name: str
    device_id: str | None
    """The device or remote worker that sent it."""
    created_at: datetime
    attempt: int | None = None
    """The attempt that left it in `$ONCEGATE_FILES`. None for a file that a device attached."""


class ExecutionDetail(ExecutionRecord):
    output: str
    history: list[Event]
    evidence: list[Evidence]
    deliveries: list[Delivery]
    steps: list[Step] = Field(default_factory=list)
    """A workflow's, each after those that it waits for."""
    items: ItemCounts | None = None
    """The counts of a fan-out's items."""
    device_names: dict[str, str] = Field(default_factory=dict)
    """For the id of each device in `history` and `evidence`."""
    reruns: list[str] = Field(default_factory=list)
    """The ids of its reruns, oldest first."""

    @classmethod
    def detailed(cls, detail: Detail) -> Self:
        return cls.whole(
            detail.execution,
            output=detail.output,
            result=results.decode(detail.execution.result),
            steps=[Step.of(each) for each in detail.steps],
            items=detail.items and ItemCounts.copy_of(detail.items),
            history=[Event.of(event) for event in detail.execution.history],
            evidence=[Evidence.copy_of(evidence) for evidence in detail.evidence],
            deliveries=[
                Delivery.copy_of(each).model_copy(update={"name": detail.receiver_names[each.id]})
                for each in detail.deliveries
            ],
            device_names=detail.device_names,
            reruns=[each.id for each in detail.reruns],
        )


class ApprovalRequest(ExecutionRecord):
    """An execution that waits for approval."""

    askers: list[str]
    """The people who count as having asked for it. None of them may approve it."""
    approvers: list[str]
    expires_at: datetime
    target: dict[str, Any]
    """What will run, with stored values masked."""
    job_edited: bool
    """Whether the job has changed since. The execution still runs `target`."""

    @classmethod
    def requested(cls, request: approvals.ApprovalRequest) -> Self:
        execution, approval, definition = request.execution, request.approval, request.definition
        return cls.whole(
            execution,
            askers=sorted(execution.askers),
            approvers=list(approval.by) if approval else [],
            expires_at=execution.due_at,
            target=masked_target(definition) if definition else {},
            job_edited=request.job_edited,
        )


def _used(resources: Resources | None) -> dict[str, Any]:
    return asdict(resources) if resources else {}


class Matches(View):
    records: list[ExecutionRecord]
    next: str | None
    """Pass it as `after` to go on. None if every execution has been searched."""

    @classmethod
    def of(cls, found: paging.Page[executions.Execution]) -> Self:
        return cls(
            records=[ExecutionRecord.whole(each) for each in found.records], next=_next(found)
        )


class ExecutionPage(Page[ExecutionRecord]):
    next: str | None = Field(
        None, description="Where a bounded search stopped short. Pass it as `after` to go on."
    )

    @classmethod
    def of(cls, page: paging.Page[ExecutionRecord]) -> Self:
        return super().of(page).model_copy(update={"next": _next(page)})


def _next(found: paging.Page[object]) -> str | None:
    return None if found.next is None else str(found.next)
