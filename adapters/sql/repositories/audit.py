"""The audit log."""

from collections.abc import Collection, Sequence
from datetime import datetime
from operator import itemgetter

from sqlalchemy import ColumnElement, CompoundSelect, exists, func, or_, select

from oncegate.adapters.sql import matching
from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.repositories.jobs import covered_by
from oncegate.adapters.sql.rows import reader, writer
from oncegate.adapters.sql.schema.access import START, audit
from oncegate.adapters.sql.schema.jobs import jobs
from oncegate.adapters.sql.statements import Listing, Repository, Statement, arg
from oncegate.domain import filters
from oncegate.domain.access.audit import AuditEvent, Targets, spellings
from oncegate.domain.access.grants import Grant
from oncegate.domain.access.principals import PERSON
from oncegate.domain.instants import to_millis
from oncegate.domain.jobs.jobs import Job
from oncegate.domain.paging import Page, Paging
from oncegate.domain.people.users import SSO, SSO_MARK
from oncegate.domain.runs.executions import UUID, millis_of_id
from oncegate.domain.values import replace

STAGE = 50_000
"""The events that one stage of a search looks at, where no index covers it."""

c = audit.c
_IS_CHANGE = c.action != sql.constant(START)
_LONGEST_COMMIT = 30_000  # milliseconds
_ADD = sql.inserting(audit)
_OLDEST = select(c.seq).order_by(c.seq).limit(sql.number("limit"))
_PURGE = Statement(audit.delete().where(c.seq.in_(_OLDEST), c.time < arg("before")))
_JOB_CHANGES = Statement(
    select(audit)
    .where(c.tenant == arg("tenant"), _IS_CHANGE, c.target == arg("name"))
    .where(c.job_id == arg("job_id"), func.substr(c.action, 1, 4) == "job.")
    .order_by(c.time.desc(), c.seq.desc())
    .limit(sql.number("limit"))
)
_SEQ = c.keys().index("seq")

_event = reader(AuditEvent, audit)
_row = writer(AuditEvent, audit)


class Audit(Repository):
    def add(self, event: AuditEvent) -> None:
        self.db.run(_ADD, **_row(event))

    def page(
        self,
        tenant: str,
        grant: Grant | None,
        where: filters.Audit,
        paging: Paging,
        only_of_jobs: bool = False,
        targets: Targets | None = None,
    ) -> Page[AuditEvent]:
        oldest_first, stop = where.sort == "oldest", None
        order = [each if oldest_first else each.desc() for each in c["time", "seq"]]
        indexed, checked = self._conditions(tenant, where, targets)
        if only_of_jobs:
            checked.append(c.job_id.is_not(None))
        if grant is not None:
            checked.append(exists().where(jobs.c.id == c.job_id, covered_by(grant)))
        if paging.after is not None:
            indexed.append(c.time > paging.after if oldest_first else c.time < paging.after)
        if checked and paging.count_limit is not None:
            times = select(c.time).where(*indexed).order_by(*order)
            for stop in self.db.column(Statement(times.offset(STAGE).limit(1))):
                indexed.append(c.time <= stop if oldest_first else c.time >= stop)
        listing = Listing(select(audit).order_by(*order), audit, *indexed, *checked)
        return replace(listing.page(self.db, _event, paging), next=stop)

    def job_changes(self, job: Job, names: Collection[str], limit: int) -> Sequence[AuditEvent]:
        found = [
            row
            for name in names
            for row in self.db.all(
                _JOB_CHANGES, tenant=job.tenant, name=name, job_id=job.id, limit=limit
            )
        ]
        found.sort(key=itemgetter(_SEQ), reverse=True)
        return [_event(row) for row in found[:limit]]

    def _conditions(
        self, tenant: str, where: filters.Audit, targets: Targets | None
    ) -> tuple[list[ColumnElement[bool]], list[ColumnElement[bool]]]:
        """Those that are a range of an index, and those that each row is checked against."""
        indexed = [c.tenant == tenant]
        checked: list[ColumnElement[bool]] = []
        if targets and targets.job_ids:  # No index covers the starts of a job.
            of_job = c.job_id.in_(targets.job_ids)
            checked.append(of_job | sql.unindexed(c.target).in_(targets.stored))
        elif where.target is not None and UUID.fullmatch(where.target):
            indexed = [c.seq.in_(self._of_id(tenant, where.target))]
        elif targets and len(targets.stored) > 1:
            changes = select(c.seq).where(*indexed, _IS_CHANGE, c.target.in_(targets.stored))
            indexed = [c.seq.in_(changes.correlate(None))]
        elif where.target is not None:
            indexed += [_IS_CHANGE, c.target == where.target]
        if (action := where.action and where.action.lower()) and "." not in action:
            kind = matching.starts_with(self.db, c.action, f"{action}.")
            checked.append(kind | matching.ends_with(self.db, c.action, f".{action}"))
        elif action == START or (action and where.target):
            checked.append(sql.unindexed(c.action) == action)
        elif action:
            indexed += [_IS_CHANGE, c.action == action]
        if where.since is not None:
            indexed.append(c.time >= to_millis(where.since))
        if where.until is not None:
            indexed.append(c.time < to_millis(where.until))
        if where.actor is not None:
            spelt = (matching.equals(self.db, c.actor, each) for each in spellings(where.actor))
            called = where.actor.removesuffix(SSO_MARK)
            from_sso = matching.starts_with(self.db, c.actor, f"{PERSON}{SSO}{called}~")
            checked.append(matching.holds(self.db, c.actor, called) & or_(*spelt, from_sso))
        return indexed, checked

    def _of_id(self, tenant: str, target: str) -> CompoundSelect[tuple[int]]:
        """If it is an execution, its start is found by the time that the id begins with."""
        events = select(c.seq).where(c.tenant == tenant, c.target == target).correlate(None)
        time = millis_of_id(target)
        soon = events.where(c.time.between(time, time + _LONGEST_COMMIT))
        start = soon.where(sql.unindexed(c.action) == START).order_by(c.time).limit(1).subquery()
        return events.where(_IS_CHANGE).union_all(select(start.c.seq))

    def purge(self, before: datetime, limit: int) -> int:
        return self.db.run(_PURGE, before=to_millis(before), limit=limit)
