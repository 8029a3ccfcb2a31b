"""Requests for approval, as callers see them."""

from datetime import datetime
from typing import Any, Self

from oncegate.entrypoints.views.executions import ExecutionRecord
from oncegate.entrypoints.views.targets import masked_target
from oncegate.usecases.runs import approvals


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
            target=masked_target(definition.target) if definition else {},
            job_edited=request.job_edited,
        )
