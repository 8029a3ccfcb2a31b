"""Queries for a person who may see only some of a tenant's jobs."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Select, func, select, true

from oncegate.adapters.sql.repositories.jobs import covered_by
from oncegate.adapters.sql.schema.executions import executions
from oncegate.adapters.sql.schema.jobs import jobs
from oncegate.adapters.sql.statements import Connection, Statement
from oncegate.domain.access import Grant

c = executions.c


def job_ids(tenant: str, grant: Grant) -> Select[tuple[int]]:
    """Pruned jobs are included, because their history stays."""
    return select(jobs.c.id).where(jobs.c.tenant == tenant, covered_by(grant)).correlate(None)


@dataclass(frozen=True)
class History:
    """The executions of the granted jobs that meet some conditions.

    It reads only the newest of each job, so its cost depends neither on the length of their
    history nor on how busy the tenant's other jobs are.
    """

    db: Connection
    tenant: str
    grant: Grant
    where: Sequence[ColumnElement[bool]]

    def newest(self, limit: int, offset: int = 0) -> ColumnElement[bool]:
        """A condition that holds for exactly these rows."""
        rows = self._newest_of_each_job(offset + limit)
        merged = rows.order_by(rows.selected_columns.seq.desc()).limit(limit).offset(offset)
        return c.seq.in_(self.db.column(Statement(merged)))

    def count(self, most: int) -> int:
        rows = self._newest_of_each_job(most).limit(most).subquery()
        return int(self.db.column(Statement(select(func.count()).select_from(rows)))[0])

    def _newest_of_each_job(self, limit: int) -> Select[tuple[int]]:
        newest = select(c.seq).where(*self.where).correlate(jobs).limit(limit)
        if self.db.dialect.name == "sqlite":  # It runs a correlated IN as a lateral join.
            row = executions.alias()
            of_job = newest.where(c.job_id == jobs.c.id).order_by(c.seq.desc())
            rows = select(row.c.seq).select_from(jobs.join(row, row.c.seq.in_(of_job)))
        else:
            # With a plain "=", PostgreSQL may walk the primary key through every job's rows.
            of_job = newest.where(c.job_id.in_([jobs.c.id, jobs.c.id]))
            lateral = of_job.order_by(c.job_id.desc(), c.seq.desc()).lateral()
            rows = select(lateral.c.seq).select_from(jobs.join(lateral, true()))
        return rows.where(jobs.c.tenant == self.tenant, covered_by(self.grant))
