"""Fair scheduling: round-robin over tenants, then by priority, then round-robin over jobs.

Each worker keeps its own position in memory, so the rotation needs no database write.
"""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import field

from oncegate.domain.jobs.placement import Placement
from oncegate.domain.values import Frozen

FIRST_JOB = 0
"""A position before every job, because it is lower than any job's id."""


class Backlog(Frozen, order=True):
    """The ready executions of one tenant that share a placement."""

    tenant: str
    key: str
    """The store's name for the placement."""
    placement: Placement


class Turns(Frozen):
    """A worker's position in the rotation: the tenant and the jobs that it served last."""

    tenant: str = ""
    jobs: Mapping[tuple[str, int], tuple[Backlog, int]] = field(default_factory=dict)
    """The backlog and job id that were served last, for each tenant and priority."""

    def order(self, backlogs: Sequence[Backlog]) -> Iterator[tuple[Backlog, int]]:
        """Yield the backlogs to try, in order, each with the job id after which to search."""
        tenant = min((each.tenant <= self.tenant, each.tenant) for each in backlogs)[1]
        own = sorted(each for each in backlogs if each.tenant == tenant)
        priority = max(each.placement.priority for each in own)
        equals = [each for each in own if each.placement.priority == priority]
        if (last := self.jobs.get((tenant, priority))) is not None:
            if last[0] in equals:
                yield last
            equals.sort(key=lambda each: each <= last[0])
        for backlog in equals:
            yield backlog, FIRST_JOB

    def after(self, backlog: Backlog, job_id: int) -> "Turns":
        place = backlog.tenant, backlog.placement.priority
        return Turns(backlog.tenant, {**self.jobs, place: (backlog, job_id)})
