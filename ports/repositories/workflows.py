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
        """Those that have an execution, by name."""

    def defer(self, workflow_id: str, /) -> None:
        """Leave a running workflow for a worker to move on, unless it is left already."""

    def is_deferred(self, workflow_id: str, /) -> bool: ...
    def undefer(self, workflow_id: str, /) -> None: ...
    def deferred(self, limit: int, /) -> Sequence[Deferred]:
        """Up to *limit* of each tenant: those that are stopping, then those left longest ago."""

    def is_stopping(self, workflow_id: str, /) -> bool:
        """Whether it, or a workflow that it is nested in, was cancelled or has timed out."""

    def revisions(self, tenant: str, jobs: Collection[str], /) -> Mapping[str, int]:
        """The present revision of each of these jobs that exists."""

    def latest_resume(self, workflow_id: str, /) -> str | None:
        """The newest workflow in its line of resumes, if that is another. It may be deleted."""

    def set_latest_resume(self, workflow_id: str, latest_id: str, /) -> None:
        """For that workflow, and for every one that names it as the newest of its line."""
