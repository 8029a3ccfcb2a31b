"""Workflows and fan-outs, and their children: the executions that are their steps or items."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from oncegate.domain.runs.executions import Status
from oncegate.domain.values import Frozen
from oncegate.domain.workflows.workflows import StepRun


class Deferred(NamedTuple):
    tenant: str
    cancelling: bool
    id: str


class Origin(Frozen):
    """Where an execution came from."""

    parent_id: str | None
    parent_revision: int | None
    step: str | None
    rerun_of: str | None


class Workflows(Protocol):
    def origin(self, execution_id: str, /) -> Origin | None: ...
    def defined(self, tenant: str, /) -> Sequence[str]:
        """The names of the jobs that are workflows."""

    def steps(self, workflow_id: str, /) -> Mapping[str, StepRun]:
        """Return the workflow's steps that have an execution, by step name."""

    def step(self, workflow_id: str, name: str, /) -> StepRun | None:
        """Return one step's execution. Its `waiting_for` is as stored, and so is never `pool`."""

    def children(self, parent_id: str, statuses: Sequence[Status], limit: int, /) -> Sequence[str]:
        """Return the ids of up to *limit* children, in the order of *statuses*."""

    def has_child(self, parent_id: str, statuses: tuple[Status, ...], /) -> bool: ...
    def count_open(self, parent_id: str, /) -> int: ...
    def children_to_cancel(self, parent_id: str, limit: int, /) -> Sequence[str]:
        """Return the unfinished children that have not been told to stop, running ones first."""

    def unstarted_children(self, parent_id: str, limit: int, /) -> Sequence[str]:
        """Return the children that wait for their first attempt."""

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


class ItemResult(NamedTuple):
    id: str
    result: str | None
    is_masked: bool
    """Whether `ExecutionSecrets.result` holds its unmasked form."""


class Items(Protocol):
    """The executions of a fan-out's items. Its list is in `ExecutionSecrets`."""

    def set_count(self, fan_out_id: str, count: int, /) -> None:
        """Store `Execution.item_count`."""

    def nested(self, fan_out_id: str, /) -> int:
        """For an outermost fan-out: how many items the fan-outs within it have in all."""

    def set_nested(self, fan_out_id: str, count: int, /) -> None: ...
    def at(self, fan_out_id: str, index: int, /) -> str | None:
        """Return the id of the item's execution, if it has one."""

    def next_index(self, fan_out_id: str, /) -> int:
        """Return the index of the first item that has no execution."""

    def counts(self, fan_out_id: str, /) -> Mapping[Status, int]: ...
    def statuses(self, fan_out_id: str, /) -> Mapping[int, Status]:
        """Return the status of each item that has an execution, by its index."""

    def results(self, fan_out_id: str, /) -> Iterator[ItemResult]:
        """Yield the items' results in order, reading few at a time."""
