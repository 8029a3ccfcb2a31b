"""The executions that wait, for approval or for anything else."""

from collections.abc import Collection, Sequence

from sqlalchemy import func, select, text

from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.repositories.executions import WHOLE, execution
from oncegate.adapters.sql.schema.jobs import jobs, reviews
from oncegate.adapters.sql.schema.runs import READY, TIMED, executions, one_of
from oncegate.adapters.sql.statements import Repository, Statement, arg, number
from oncegate.domain.jobs.placement import RunnerKind
from oncegate.domain.runs.causes import Cause
from oncegate.domain.runs.executions import Execution, Wait
from oncegate.ports.repositories.runs import WaitingRun

c = executions.c
_OPEN = c.job_id == arg("job_id"), c.ended_at.is_(None)
_COUNTS = Statement(select(c.waiting_for, func.count()).where(*_OPEN).group_by(c.waiting_for))
_NEWEST = Statement(
    select(c.id, c.seq)
    .where(*_OPEN, c.waiting_for == arg("wait"), c.seq < number("before"))
    .order_by(c.seq.desc())
    .limit(number("limit"))
)
_OLDEST = Statement(
    select(c.seq, c.id)
    .where(*_OPEN, c.waiting_for == arg("wait"), c.seq > number("after"))
    .order_by(c.seq)
    .limit(number("limit"))
)
_END = 2**63 - 1
_ANY_OPEN = Statement(select(c.id).where(*_OPEN).limit(1))
_UNSTARTED = Wait.PAUSE, Wait.OVERLAP, Wait.STEPS, *READY
_SLOTS = Statement(
    select(c.id)
    .where(*_OPEN, c.waiting_for.in_(list(map(sql.constant, _UNSTARTED))))
    .where(sql.unindexed(c.cause) == sql.constant(Cause.SCHEDULE))
    .order_by((c.seq + 0).desc())  # The sum keeps it from walking through the job's history.
    .limit(number("limit"))
)

_REVIEW = reviews.c.job_id == arg("job_id")
_POSITION = Statement(select(reviews.c.position).where(_REVIEW))
_ADD_REVIEW, _END_REVIEW = sql.inserting(reviews), Statement(reviews.delete().where(_REVIEW))
_TENANT = select(jobs.c.tenant).where(jobs.c.id == reviews.c.job_id).scalar_subquery()
_REVIEWS = select(_TENANT, reviews.c.job_id).limit(number("limit"))
_ALL_REVIEWS, _TENANT_REVIEWS = (
    Statement(_REVIEWS),
    # An argument takes its type from what is to its left, and only a typed query can be batched.
    Statement(_REVIEWS.where(_TENANT == arg("tenant"))),  # noqa: SIM300
)

FEW_TIMERS = 1000
_TIMERS = Statement(
    select(c.job_id, c.tenant, c.waiting_for)
    .where(text(one_of("executions.waiting_for", TIMED)))
    .order_by(c.due_at, c.seq)
    .limit(sql.number("limit"))
)
_UNDECIDED = c.ended_at.is_(None), c.waiting_for == sql.constant(Wait.APPROVAL)
# Not EXISTS, which PostgreSQL may turn into a scan of every open execution.
_FIRST_UNDECIDED = (
    select(c.seq).where(c.job_id == jobs.c.id, *_UNDECIDED).limit(1).scalar_subquery()
)
_JOBS_AWAITING_APPROVAL = Statement(
    select(jobs.c.id).where(jobs.c.tenant == arg("tenant"), _FIRST_UNDECIDED.is_not(None))
)
_AWAITING_APPROVAL = Statement(
    WHOLE.where(c.job_id == arg("job_id"), *_UNDECIDED).order_by(c.seq).limit(sql.number("limit"))
)
_NEWEST_AWAITING_APPROVAL = Statement(
    WHOLE.where(c.job_id == arg("job_id"), *_UNDECIDED).order_by(c.seq.desc()).limit(1)
)


def _under_way() -> Statement:
    """How many of a job's open workflows have begun a step, at any level, or are stopping."""
    roots = select(c.id.label("root"), c.id, c.cancelling.label("begun"))
    tree = roots.where(*_OPEN, c.waiting_for == sql.constant(Wait.STEPS)).cte(recursive=True)
    begun = (c.attempt > 0) & (c.runner != sql.constant(RunnerKind.WORKFLOW))
    tree = tree.union_all(select(tree.c.root, c.id, begun).where(c.parent_id == tree.c.id))
    return Statement(select(func.count(tree.c.root.distinct())).where(tree.c.begun))


_UNDER_WAY = _under_way()


class WaitingRuns(Repository):
    def count(self, job_id: int) -> int:
        counts = {wait: count for wait, count in self.db.all(_COUNTS, job_id=job_id) if wait}
        begun = self.db.column(_UNDER_WAY, job_id=job_id)[0] if Wait.STEPS in counts else 0
        return max(int(sum(counts.values()) - begun), 0)

    def newest(
        self, job_id: int, wait: Wait, before: int | None, limit: int
    ) -> Sequence[WaitingRun]:
        line = {"job_id": job_id, "wait": wait.value, "before": before or _END}
        rows = self.db.all(_NEWEST, **line, limit=limit)
        return [WaitingRun(key, job_id, position) for key, position in rows]

    def oldest(
        self, job_id: int, waits: Collection[Wait], after: int, limit: int
    ) -> Sequence[WaitingRun]:
        lines = [{"job_id": job_id, "wait": w.value, "after": after, "limit": limit} for w in waits]
        rows = sorted(tuple(row) for line in lines for row in self.db.all(_OLDEST, **line))
        return [WaitingRun(key, job_id, position) for position, key in rows[:limit]]

    def unstarted_slots(self, job_id: int, limit: int) -> Sequence[str]:
        return self.db.column(_SLOTS, job_id=job_id, limit=limit)

    def request_review(self, job_id: int) -> None:
        if self.db.all(_ANY_OPEN, job_id=job_id):
            self.save_review(job_id, 0)

    def restart_reviews(self, job_ids: Collection[int]) -> None:
        self.db.run_each(_END_REVIEW, [{"job_id": each} for each in job_ids])
        self.db.run_each(_ADD_REVIEW, [{"job_id": each, "position": 0} for each in job_ids])

    def reviews(self, tenant: str | None, limit: int) -> Sequence[tuple[str, int]]:
        statement = _ALL_REVIEWS if tenant is None else _TENANT_REVIEWS
        return [(row[0], row[1]) for row in self.db.all(statement, tenant=tenant, limit=limit)]

    def review_position(self, job_id: int) -> int | None:
        return self.db.one(lambda row: int(row[0]), _POSITION, job_id=job_id)

    def save_review(self, job_id: int, position: int | None) -> None:
        self.db.run(_END_REVIEW, job_id=job_id)
        if position is not None:
            self.db.run(_ADD_REVIEW, job_id=job_id, position=position)


class Approvals(Repository):
    def jobs_waiting(self, tenant: str) -> Sequence[int]:
        """From the index of all timed waits while they are few, or else by a seek per job."""
        timers = self.db.all(_TIMERS, limit=FEW_TIMERS + 1)
        if len(timers) > FEW_TIMERS:
            return sorted(self.db.column(_JOBS_AWAITING_APPROVAL, tenant=tenant))
        return sorted({job for job, whose, wait in timers if (whose, wait) == (tenant, "approval")})

    def newest(self, job_id: int) -> Execution | None:
        return self.db.one(execution, _NEWEST_AWAITING_APPROVAL, job_id=job_id)

    def waiting(self, job_id: int, limit: int) -> Sequence[Execution]:
        return [
            execution(row) for row in self.db.all(_AWAITING_APPROVAL, job_id=job_id, limit=limit)
        ]
