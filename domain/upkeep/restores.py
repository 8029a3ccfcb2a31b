"""What a restore learns from the database that it replaces."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from enum import StrEnum

from msgspec import field

from oncegate.domain.jobs.rules import Rules
from oncegate.domain.runs.executions import Execution, Status, Wait
from oncegate.domain.values import Frozen


class Fate(StrEnum):
    """What a restore does with a credential or job that has changed since the backup."""

    KEPT = "kept"
    UNDONE = "undone"
    REMOVED = "removed"
    """The credential or job was created after the backup, so the restore removes it."""
    UNKNOWN = "unknown"
    """The replaced database has no record of the credential or job."""


class Difference(Frozen):
    fate: Fate
    noun: str
    name: str
    key: object
    tenant: str

    def __str__(self) -> str:
        return f"{self.noun} {self.name} ({self.key}, tenant {self.tenant})"


class CarriedOver(Frozen):
    """What a restore copied from the replaced database.

    The defaults mean that nothing was copied.
    """

    differences: Sequence[Difference] = ()
    unread: Sequence[str] = ()
    """The tables that could not be carried over."""
    is_later: bool = False
    """Whether the replaced database is a later state of the one that was backed up."""
    has_history: bool = False
    """Whether the replaced database's executions were copied, so that it is known which have run.
    """
    ended: Mapping[str, Status] = field(default_factory=dict)
    """The final status of each execution that is unfinished in the backup but has ended since."""
    revisions: Mapping[int, int | None] = field(default_factory=dict)
    """For each job that was created or edited since the backup, its revision in the backup, if any.
    """


def cannot_have_run(execution: Execution, now: datetime) -> bool:
    """Whether an execution in a backup is still not due, and so cannot have run since."""
    # A step cannot be kept, because the restore abandons its workflow, which had started.
    if execution.parent_id is not None:
        return False
    earliest = execution.due_at if execution.waiting_for is Wait.RETRY else execution.run_at
    return execution.status is Status.ACCEPTED and earliest is not None and earliest > now


def same_access(one: Rules, other: Rules) -> bool:
    """Whether two definitions agree on who may start a job, with what, and who sees its output."""
    keys = "group", "approval", "on", "params", "share_output"
    return all(getattr(one, key) == getattr(other, key) for key in keys)
