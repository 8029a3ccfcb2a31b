"""Finding the executions that a filter asks for, with no index that a trigger must write.

Each job and status that is asked for is one range of an index, in the order of acceptance. The
ranges are read only as far as the page needs, and merged. What no index covers is searched in
stages. An order by duration has no index either, but must be exact, so it reads whole ranges.
"""

from collections.abc import Sequence
from datetime import datetime
from itertools import product
from typing import Any

from sqlalchemy import ColumnElement, Select, exists, func, literal_column, select

from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.repositories.jobs import covered_by, named
from oncegate.adapters.sql.schema.jobs import jobs
from oncegate.adapters.sql.schema.runs import HAS_FAILED, executions
from oncegate.adapters.sql.statements import Connection, Statement, arg, number
from oncegate.domain import filters
from oncegate.domain.access.grants import Grant
from oncegate.domain.instants import to_millis
from oncegate.domain.paging import Page, Paging
from oncegate.domain.runs.executions import first_id_at, millis_of_id

STAGE, LEAST_OF_A_RANGE = 10_000, 200
"""The executions that a stage looks at. They are shared among its ranges."""
MOST_NAMED, MOST_GRANTED = 50, 1000
"""With more jobs than this, it is cheaper to search among all of the tenant's executions."""
NEIGHBOURS, DISORDER = 200, 2000
"""Times follow the order of acceptance only roughly. Beside a time, this many executions are
compared one by one, and those within this many milliseconds of the last of them."""

c = executions.c
_IDS_FROM = Statement(select(c.id).where(c.id >= arg("id")).order_by(c.id).limit(NEIGHBOURS))
_IDS_BEFORE = Statement(
    select(c.id).where(c.id < arg("id")).order_by(c.id.desc()).limit(NEIGHBOURS)
)
# The "+ 0" keeps a planner from walking the primary key in search of the first that matches.
_PLACES = Statement(
    select(func.min(c.seq + 0), func.max(c.seq + 0)).where(c.id >= arg("low"), c.id < arg("high"))
)


class Walk:
    def __init__(
        self, db: Connection, tenant: str, grant: Grant | None, where: filters.Executions
    ) -> None:
        self._db, self._ascending = db, where.sort == "oldest"
        self._by_duration = where.sort == "duration"
        self._order: list[ColumnElement[Any]] = [c.seq]
        self._indexed: list[ColumnElement[bool]] = []
        self._checked: list[ColumnElement[bool]] = []
        self._staged = where.cause is not None
        if where.cause is not None:
            self._checked.append(c.cause == where.cause)
        job_ids, statuses = self._choose_jobs(tenant, grant, where), where.statuses
        if job_ids == [None] and where.status == filters.ANY_FAILURE:
            self._indexed.append(literal_column(HAS_FAILED))  # as its partial index has it
            statuses = []
        elif statuses:
            self._indexed.append(c.status == arg("status"))
        words: list[str | None] = [status.value for status in statuses]
        self._ranges = [
            {"job_id": job_id, "status": status}
            for job_id, status in product(job_ids, words or [None])
        ]
        self._choose_times(where.since, where.until)

    def page(self, paging: Paging) -> Page[int]:
        """The values of `seq`."""
        if self._by_duration:
            return self._longest(paging)
        within = list(self._indexed)
        if paging.after is not None:
            within.append(self._beyond(paging.after))
        stop = self._end_of_stage(within) if self._staged else None
        if stop is not None:
            within.append(~self._beyond(stop))
        rows, wanted = self._sorted(*within, *self._checked), paging.offset + paging.size
        if len(self._ranges) == 1:  # The database can pass over the earlier pages.
            listing = sql.Listing(self._sorted(), executions, *within, *self._checked)
            found = listing.page(self._db, lambda row: int(row[0]), paging, **self._ranges[0])
            return Page(found.records, found.total, paging, stop)
        read = self._db.all_each(Statement(rows.limit(wanted)), self._ranges)
        places = sorted((row[0] for row in read), reverse=not self._ascending)
        total = self._total(rows, len(places), paging)
        return Page(places[paging.offset : wanted], total, paging, stop)

    def _longest(self, paging: Paging) -> Page[int]:
        """The longest first, and then those that have no duration, newest first."""
        duration, wanted = func.coalesce(c.ended_at - c.started_at, -1), paging.offset + paging.size
        rows = select(duration, c.seq).where(*self._indexed, *self._checked)
        longest = Statement(rows.order_by(duration.desc(), c.seq.desc()).limit(wanted))
        read = sorted(map(tuple, self._db.all_each(longest, self._ranges)), reverse=True)
        total = self._total(rows, len(read), paging)
        return Page([place for _, place in read[paging.offset : wanted]], total, paging)

    def _choose_jobs(
        self, tenant: str, grant: Grant | None, where: filters.Executions
    ) -> Sequence[int | None]:
        """The jobs that are a range each, or only None for the whole tenant."""
        wanted = [] if grant is None else [covered_by(grant)]
        if where.name is not None:
            wanted.append(named(self._db, tenant, where.name))
        # Few executions are open, so the tenant's index of statuses finds those best.
        if wanted and all(status.final for status in where.statuses):
            most = MOST_NAMED if grant is None else MOST_GRANTED
            chosen = select(jobs.c.id).where(jobs.c.tenant == tenant, *wanted).limit(most + 1)
            if len(job_ids := self._db.column(Statement(chosen))) <= most:
                self._follow_jobs(ended=bool(where.statuses))
                return job_ids
            self._staged = True
        self._indexed.append(c.tenant == tenant)
        if wanted:
            self._checked.append(exists().where(jobs.c.id == c.job_id, *wanted))
        return [None]

    def _follow_jobs(self, ended: bool) -> None:
        job_id = number("job_id")
        if self._db.dialect.name == "sqlite":
            self._indexed.append(c.job_id == job_id)
        else:  # With a plain "=", PostgreSQL may walk the primary key through every job's rows.
            self._indexed.append(c.job_id.in_([job_id, job_id]))
            self._order.insert(0, c.job_id)
        if ended:
            self._indexed.append(c.ended_at.is_not(None))  # as its partial index has it

    def _choose_times(self, since: datetime | None, until: datetime | None) -> None:
        """An id starts with its time, so the index of ids tells where a time lies."""
        if since is not None:
            self._checked.append(c.triggered_at >= to_millis(since))
            first, _ = self._places_beside(since, _IDS_FROM, DISORDER)
            self._indexed.append(c.seq >= (2**62 if first is None else first))
        if until is not None:
            self._checked.append(c.triggered_at < to_millis(until))
            _, last = self._places_beside(until, _IDS_BEFORE, -DISORDER)
            self._indexed.append(c.seq <= (last or 0))

    def _places_beside(
        self, time: datetime, neighbours: Statement, margin: int
    ) -> Sequence[int | None]:
        if not (ids := self._db.column(neighbours, id=first_id_at(to_millis(time)))):
            return None, None
        low, high = sorted(map(first_id_at, (to_millis(time), millis_of_id(ids[-1]) + margin)))
        return self._db.all(_PLACES, low=low, high=high)[0]

    def _end_of_stage(self, within: Sequence[ColumnElement[bool]]) -> int | None:
        """The last place that it looks at, or None if it reaches the end of every range."""
        length = max(STAGE // max(len(self._ranges), 1), LEAST_OF_A_RANGE)
        last = Statement(self._sorted(*within).offset(length - 1).limit(1))
        ends = [row[0] for row in self._db.all_each(last, self._ranges)]
        return (min if self._ascending else max)(ends, default=None)

    def _total(self, rows: Select[Any], read: int, paging: Paging) -> int:
        wanted = paging.offset + paging.size
        if read < wanted or paging.count_limit == 0:
            return read
        most = 2**62 if paging.count_limit is None else max(paging.count_limit, wanted + 1)
        return most if read >= most else self._count(rows, most)

    def _count(self, rows: Select[Any], most: int) -> int:
        counted = rows.limit(number("most")).subquery()
        count, total = Statement(select(func.count()).select_from(counted)), 0
        for each in self._ranges:
            total += self._db.column(count, most=most - total, **each)[0]
            if total >= most:
                break
        return total

    def _sorted(self, *where: ColumnElement[bool]) -> Select[Any]:
        order = self._order if self._ascending else [each.desc() for each in self._order]
        return select(c.seq).where(*where).order_by(*order)

    def _beyond(self, place: int) -> ColumnElement[bool]:
        return c.seq > place if self._ascending else c.seq < place
