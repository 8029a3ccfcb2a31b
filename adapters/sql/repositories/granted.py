"""Queries for a person who may see only some of a tenant's jobs."""

from sqlalchemy import ColumnElement, Dialect, Select, select, true

from oncegate.adapters.sql.repositories.jobs import covered_by
from oncegate.adapters.sql.schema.executions import executions
from oncegate.adapters.sql.schema.jobs import jobs
from oncegate.domain.access import Grant

c = executions.c


def job_ids(tenant: str, grant: Grant) -> Select[tuple[int]]:
    """Pruned jobs are included, because their history stays."""
    return select(jobs.c.id).where(jobs.c.tenant == tenant, covered_by(grant)).correlate(None)


def newest_executions(
    dialect: Dialect, tenant: str, grant: Grant, count: int, *where: ColumnElement[bool]
) -> Select[tuple[int]]:
    """The `seq` of the newest *count* executions of the granted jobs.

    It merges the newest of each job, so its cost depends neither on the length of their history
    nor on how busy the tenant's other jobs are. SQLite has no lateral join, but runs a
    correlated IN as one.
    """
    of_job = select(c.seq).where(c.job_id == jobs.c.id, *where).correlate(jobs)
    of_job = of_job.order_by(c.seq.desc()).limit(count)
    seq: ColumnElement[int]
    if dialect.name == "sqlite":
        row = executions.alias()
        seq, source = row.c.seq, jobs.join(row, row.c.seq.in_(of_job))
    else:
        lateral = of_job.lateral()
        seq, source = lateral.c.seq, jobs.join(lateral, true())
    merged = select(seq).select_from(source).where(jobs.c.tenant == tenant, covered_by(grant))
    return merged.order_by(seq.desc()).limit(count).correlate(None)
