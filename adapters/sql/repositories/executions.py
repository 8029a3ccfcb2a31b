"""Executions, with the receipts that their rows carry."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import from_json, to_json
from sqlalchemy import exists, null, or_, select

from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.schema.deliveries import deliveries
from oncegate.adapters.sql.schema.devices import evidence
from oncegate.adapters.sql.schema.executions import executions
from oncegate.adapters.sql.schema.jobs import jobs
from oncegate.adapters.sql.statements import Listing, Repository, Row, Statement, arg
from oncegate.domain.executions import Event, Execution, ExecutionSummary, Status, TriggerType
from oncegate.domain.idempotency import Receipt
from oncegate.domain.instants import from_millis, to_millis
from oncegate.domain.paging import Page, Paging
from oncegate.ports import topics
from oncegate.ports.repositories.executions import ExecutionFilter

c = executions.c
_EVENTS = TypeAdapter(tuple[Event, ...])

_SUMMARY = select(
    *c["id", "tenant", "job_id"],
    *jobs.c["name", "job_group"],
    *c["trigger_type", "status", "attempt", "shares_output"],
    *c["triggered_at", "started_at", "ended_at"],
).join_from(executions, jobs)
_WIDTH = len(_SUMMARY.selected_columns)
WHOLE = _SUMMARY.add_columns(
    *c["revision", "lane", "actor", "params", "scheduled_for", "due_at", "holder"],
    *c["lease_ends_at", "cancelling", "exit_code", "reason", "output_size", "events"],
)

_GET_SUMMARY = Statement(_SUMMARY.where(c.id == arg("id")))
_BY_ID = WHOLE.where(c.id == arg("id"))
_GET, _LOCK = Statement(_BY_ID), sql.locked(_BY_ID, executions)
_ADD = sql.inserting(executions)
_SAVE = sql.updating(
    executions,
    "id",
    "status attempt queued due_at started_at ended_at holder lease_ends_at cancelling exit_code "
    "output_size reason events",
)
_RECEIPT = Statement(
    _SUMMARY.add_columns(c.fingerprint, c.key_expires_at).where(
        c.job_id == arg("job_id"), c.key_owner == arg("owner"), c.key_digest == arg("key")
    )
)
_DROP_RECEIPT = Statement(
    executions.update().where(c.id == arg("id")).values(key_digest=null(), key_expires_at=null())
)
_REMOVE = Statement(executions.delete().where(c.id == arg("id")))
_LATEST = Statement(
    _SUMMARY.where(c.job_id == arg("job_id")).order_by(c.seq.desc()).limit(sql.number("count"))
)
_ENDED = Statement(
    select(c.id)
    .where(
        c.ended_at < arg("before"),
        or_(c.key_expires_at.is_(None), c.key_expires_at <= arg("now")),
        or_(c.ended_at < arg("records_before"), ~exists().where(evidence.c.execution_id == c.id)),
        ~exists().where(deliveries.c.execution_id == c.id, deliveries.c.due_at.is_not(None)),
    )
    .order_by(c.ended_at)
    .limit(sql.number("limit"))
)


class Executions(Repository):
    def summary(self, execution_id: str) -> ExecutionSummary | None:
        return self.db.one(_summary, _GET_SUMMARY, id=execution_id)

    def get(self, execution_id: str) -> Execution | None:
        return self.db.one(execution, _GET, id=execution_id)

    def lock(self, execution_id: str) -> Execution | None:
        return self.db.one(execution, _LOCK, id=execution_id)

    def add(self, execution: Execution, receipt: Receipt | None = None) -> None:
        self.db.run(
            _ADD,
            **_state(execution),
            tenant=execution.tenant,
            job_id=execution.job_id,
            revision=execution.revision,
            lane=execution.lane,
            trigger_type=execution.trigger_type.value,
            actor=execution.actor,
            shares_output=execution.shares_output,
            triggered_at=to_millis(execution.triggered_at),
            scheduled_for=sql.millis(execution.scheduled_for),
            params=to_json(execution.params).decode(),
            sent_at=None,
            key_owner=receipt and receipt.owner,
            key_digest=receipt and receipt.key,
            fingerprint=receipt and receipt.fingerprint,
            key_expires_at=receipt and to_millis(receipt.expires_at),
        )
        self._announce(execution)

    def save(self, execution: Execution) -> None:
        self.db.run(_SAVE, **_state(execution))
        self._announce(execution)

    def receipt(
        self, job_id: int, owner: str, key: bytes
    ) -> tuple[Receipt, ExecutionSummary] | None:
        for row in self.db.all(_RECEIPT, job_id=job_id, owner=owner, key=key):
            fingerprint, expires = row[_WIDTH:]
            return Receipt(owner, key, fingerprint, from_millis(expires)), _summary(row)
        return None

    def drop_receipt(self, execution_id: str) -> None:
        self.db.run(_DROP_RECEIPT, id=execution_id)

    def latest(self, job_id: int, count: int) -> Sequence[ExecutionSummary]:
        return [_summary(row) for row in self.db.all(_LATEST, job_id=job_id, count=count)]

    def page(self, tenant: str, where: ExecutionFilter, paging: Paging) -> Page[Execution]:
        conditions = [c.tenant == tenant]
        if where.job_id is not None and (where.status is None or where.status.final):
            conditions = [sql.unindexed(c.tenant) == tenant]
            if where.status is not None:
                conditions.append(c.ended_at.is_not(None))  # as its partial index has it
        if where.job_id is not None:
            conditions.append(c.job_id == where.job_id)
        if where.status is not None:
            conditions.append(c.status == where.status.value)
        if where.since is not None:
            conditions.append(c.triggered_at >= to_millis(where.since))
        listing = Listing(WHOLE.order_by(c.seq.desc()), executions, *conditions)
        return listing.page(self.db, execution, paging)

    def ended(self, before: datetime, records_before: datetime, limit: int) -> Sequence[str]:
        return self.db.column(
            _ENDED,
            before=to_millis(before),
            records_before=to_millis(records_before),
            now=to_millis(self.db.now),
            limit=limit,
        )

    def remove(self, execution_ids: Collection[str]) -> None:
        for execution_id in execution_ids:
            self.db.run(_REMOVE, id=execution_id)

    def _announce(self, execution: Execution) -> None:
        self.db.announce(topics.execution(execution.id))
        if execution.due_at is None:
            return
        if execution.lane == "device":
            job = topics.device_job(execution.tenant, execution.job_name)
            self.db.announce(job, topics.device_group(execution.tenant, execution.job_group))
        else:
            self.db.announce(topics.WORK)


def execution(row: Row) -> Execution:
    revision, lane, actor, params, slot, due, holder, *rest = row[_WIDTH:]
    lease, cancelling, exit_code, reason, output_size, events = rest
    particular: tuple[Any, ...] = (
        revision,
        lane,
        actor,
        from_json(params),
        sql.instant(slot),
        sql.instant(due),
        holder,
        sql.instant(lease),
        bool(cancelling),
        exit_code,
        reason,
        output_size,
        _EVENTS.validate_json(events),
    )
    return Execution(*_public(row), *particular)


def _summary(row: Row) -> ExecutionSummary:
    return ExecutionSummary(*_public(row))


def _public(row: Row) -> tuple[Any, ...]:
    *names, trigger_type, status, attempt, shares, triggered, started, ended = row[:_WIDTH]
    times = from_millis(triggered), sql.instant(started), sql.instant(ended)
    return *names, TriggerType[trigger_type], Status[status], attempt, bool(shares), *times


def _state(execution: Execution) -> dict[str, Any]:
    return {
        "id": execution.id,
        "status": execution.status.value,
        "attempt": execution.attempt,
        "queued": execution.queued,
        "due_at": sql.millis(execution.due_at),
        "started_at": sql.millis(execution.started_at),
        "ended_at": sql.millis(execution.ended_at),
        "holder": execution.holder,
        "lease_ends_at": sql.millis(execution.lease_ends_at),
        "cancelling": execution.cancelling,
        "exit_code": execution.exit_code,
        "output_size": execution.output_size,
        "reason": execution.reason,
        "events": _EVENTS.dump_json(execution.events).decode(),
    }
