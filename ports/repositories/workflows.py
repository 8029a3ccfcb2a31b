"""Workflows, and the executions that are their steps."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from oncegate.domain.workflows import StepRun


class Workflows(Protocol):
    def defined(self, tenant: str, /) -> Sequence[str]:
        """The names of the jobs that are workflows."""

    def steps(self, workflow_id: str, /) -> Mapping[str, StepRun]:
        """Those that have an execution, by name."""

    def defer(self, workflow_id: str, /) -> None:
        """Leave a running workflow for a worker to move on, unless it is left already."""

    def undefer(self, workflow_id: str, /) -> None: ...
    def deferred(self, limit: int, /) -> Sequence[str]:
        """Those that were left longest ago."""

    def latest_resume(self, workflow_id: str, /) -> str | None:
        """The newest workflow in its line of resumes, if that is another. It may be deleted."""

    def set_latest_resume(self, workflow_id: str, latest_id: str, /) -> None:
        """For that workflow, and for every one that names it as the newest of its line."""
