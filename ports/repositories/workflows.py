"""Workflows, and the executions that are their steps."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Protocol

from oncegate.domain.workflows.workflows import StepRun


class Deferred(NamedTuple):
    tenant: str
    cancelling: bool
    id: str


class Workflows(Protocol):
    def defined(self, tenant: str, /) -> Sequence[str]:
        """The names of the jobs that are workflows."""

    def steps(self, workflow_id: str, /) -> Mapping[str, StepRun]:
        """Return the workflow's steps that have an execution, by step name."""

    def defer(self, workflow_id: str, /) -> None:
        """Mark a running workflow for a worker to advance later, unless it is marked already."""

    def is_deferred(self, workflow_id: str, /) -> bool: ...
    def undefer(self, workflow_id: str, /) -> None: ...
    def deferred(self, limit: int, /) -> Sequence[Deferred]:
        """Return each tenant's first *limit* deferred workflows: stopping ones, then oldest."""

    def is_stopping(self, workflow_id: str, /) -> bool:
        """Whether the workflow, or one that it is nested in, was cancelled or has timed out."""

    def revisions(self, tenant: str, jobs: Collection[str], /) -> Mapping[str, int]:
        """The present revision of each of these jobs that exists."""

    def latest_resume(self, workflow_id: str, /) -> str | None:
        """Return the id of the workflow's latest resume, if any. Retention may have deleted it."""

    def set_latest_resume(self, workflow_id: str, latest_id: str, /) -> None:
        """Set the latest resume of this workflow, and of all those that pointed to it."""
