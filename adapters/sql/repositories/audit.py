"""The audit log."""

from datetime import datetime

from pydantic_core import from_json, to_json
from sqlalchemy import select

from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.repositories import granted
from oncegate.adapters.sql.rows import by_name
from oncegate.adapters.sql.schema.audit import audit
from oncegate.adapters.sql.statements import Listing, Repository, Row, Statement, arg
from oncegate.domain.audit import AuditEvent
from oncegate.domain.instants import from_millis, to_millis
from oncegate.domain.paging import Page, Paging
from oncegate.ports.repositories.audit import AuditFilter

c = audit.c
_ADD = sql.inserting(audit)
_OLDEST = select(c.seq).order_by(c.seq).limit(sql.number("limit"))
_PURGE = Statement(audit.delete().where(c.seq.in_(_OLDEST), c.time < arg("before")))

_named = by_name(audit)


class Audit(Repository):
    def add(self, event: AuditEvent) -> None:
        self.db.run(
            _ADD,
            tenant=event.tenant,
            time=to_millis(event.time),
            action=event.action,
            actor=event.actor,
            target=event.target,
            job_id=event.job_id,
            address=event.address,
            request_id=event.request_id,
            before=None if event.before is None else to_json(event.before).decode(),
            after=None if event.after is None else to_json(event.after).decode(),
        )

    def page(self, tenant: str, where: AuditFilter, paging: Paging) -> Page[AuditEvent]:
        conditions = [c.tenant == tenant]
        if where.since is not None:
            conditions.append(c.time >= to_millis(where.since))
        if where.until is not None:
            conditions.append(c.time < to_millis(where.until))
        if where.actors:
            conditions.append(c.actor.in_(where.actors))
        if where.job_id is not None:
            conditions.append(c.job_id == where.job_id)
        if where.only_of_jobs:
            conditions.append(c.job_id.is_not(None))
        if where.grant is not None:
            conditions.append(c.job_id.in_(granted.job_ids(tenant, where.grant)))
        rows = select(audit).order_by(c.time.desc(), c.seq.desc())
        return Listing(rows, audit, *conditions).page(self.db, _event, paging)

    def purge(self, before: datetime, limit: int) -> int:
        return self.db.run(_PURGE, before=to_millis(before), limit=limit)


def _event(values: Row) -> AuditEvent:
    row = _named(values)
    return AuditEvent(
        tenant=row["tenant"],
        time=from_millis(row["time"]),
        action=row["action"],
        actor=row["actor"],
        target=row["target"],
        job_id=row["job_id"],
        address=row["address"],
        request_id=row["request_id"],
        before=row["before"] and from_json(row["before"]),
        after=row["after"] and from_json(row["after"]),
    )
