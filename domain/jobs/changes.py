"""The plan of an apply: what it does to each job, pool, calendar and source."""

from typing import Literal

from oncegate.domain.jobs.differences import Difference
from oncegate.domain.values import Frozen


class Effects(Frozen):
    cancels: int = 0
    """How many waiting executions a prune cancels."""
    gains: tuple[str, ...] = ()
    """Who gains the right to start the job, such as "token ci"."""
    losses: tuple[str, ...] = ()


NO_EFFECTS = Effects()


class Change(Frozen):
    name: str
    action: Literal["created", "updated", "renamed", "unchanged", "pruned", "merged"]
    keys: tuple[str, ...] = ()
    kind: Literal["job", "pool", "calendar", "source"] = "job"
    differences: tuple[Difference, ...] = ()
    job_id: int | None = None
    """The stored job that is changed, or brought back if it is pruned. None for a new job."""
    renamed_from: str | None = None
    """That job's present name, if the change gives it another name or source."""
    effects: Effects = NO_EFFECTS
