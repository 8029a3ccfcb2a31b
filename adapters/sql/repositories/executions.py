"""Executions, with the receipts that their rows carry."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from functools import lru_cache, partial
from typing import Any

from sqlalchemy import null, select

from oncegate.adapters.sql import codec
from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.repositories import sentences
from oncegate.adapters.sql.repositories.execution_secrets import ERASE, ERASE_LIST
from oncegate.adapters.sql.repositories.jobs import placement_text
from oncegate.adapters.sql.repositories.pool_usage import ShownWaits
from oncegate.adapters.sql.repositories.walk import Walk
from oncegate.adapters.sql.rows import reader
from oncegate.adapters.sql.schema.jobs import jobs
from oncegate.adapters.sql.schema.runs import (
    FILLS_SLOT,
    FINGERPRINT,
    KEY_TTL,
    PARAMS,
    TIMED,
    executions,
)
from oncegate.adapters.sql.statements import Repository, Row, Statement, arg
from oncegate.domain import filters
from oncegate.domain.access.grants import Grant
from oncegate.domain.instants import to_millis
from oncegate.domain.paging import Page, Paging
from oncegate.domain.runs.executions import Event, Execution, ExecutionSummary, Status, Wait
from oncegate.domain.runs.idempotency import Receipt
from oncegate.domain.runs.resources import Resources
from oncegate.domain.values import replace
from oncegate.ports import topics
from oncegate.ports.repositories.runs import Entry

c = executions.c

HAS_SUCCEEDED = (c.status == sql.constant(Status.SUCCESS)) | (
    (c.status == sql.constant(Status.LOST)) & c.result.is_not(None)
)
"""This includes `contact.succeeded_late`."""

_SUMMARY = select(
    *c["id", "tenant", "job_id"],
    *jobs.c["name", "job_group"],
    *c["trigger_type", "status", "attempt", "shares_output"],
    *c["triggered_at", "started_at", "ended_at", "cause", "waiting_for", "parent_id"],
    *c["polls", "polling"],
).join_from(executions, jobs)
_WITH_RECEIPT = _SUMMARY.add_columns(c.fingerprint, KEY_TTL, c.run_at)
WHOLE = _SUMMARY.add_columns(
    *c["revision", "placement", "actor", "params", "scheduled_for", "due_at", "waiting_since"],
    *c["run_at", "pool", "askers", "result", "step", "plan", "rerun_of", "reruns_own_slot"],
    *c["secret_params", "item", "item_count"],
    *c["holder", "lease_ends_at", "cancelling", "exit_code", "reason", "output_size", "events"],
)

_GET_SUMMARY = Statement(_SUMMARY.add_columns(c.pool).where(c.id == arg("id")))
_BY_ID = WHOLE.where(c.id == arg("id"))
_GET, _LOCK = Statement(_BY_ID), sql.locked(_BY_ID, executions)
_LOCK_IF_FREE = sql.locked(_BY_ID, executions, skip=True)
_AT = Statement(WHOLE.with_only_columns(c.seq, *WHOLE.selected_columns).where(c.seq == arg("seq")))
_ADD = sql.inserting(
    executions,
    leaving_out="deferred_at latest_resume sent_at kept_until kept_for_evidence "
    "item_count nested_items",
)
_SAVE = sql.updating(
    executions,
    "id",
    "status attempt waiting_for waiting_since due_at started_at ended_at holder lease_ends_at "
    "cancelling exit_code output_size reason events result polls polling",
)
_RECEIPT = Statement(
    sql.pinned(_WITH_RECEIPT, c.key_digest, arg("key")).where(
        c.job_id == arg("job_id"), c.key_owner == arg("owner")
    ),
    seldom_finds=True,
)
_DROP_RECEIPT = Statement(
    executions.update().where(c.id == arg("id")).values(key_digest=null(), key_expires_at=null())
)
_REMOVE = Statement(executions.delete().where(c.id == arg("id")))
_FIRED = Statement(
    select(c.id).where(
        c.job_id == arg("job_id"),
        c.scheduled_for == arg("slot"),
        FILLS_SLOT,
        c.status != sql.constant(Status.SKIPPED),
    )
)
# It leaves out what is `Execution.kept`, which only stands for an earlier run.
_RUNS = _SUMMARY.where(
    (c.status != sql.constant(Status.SKIPPED)) | (c.result.is_(None) & c.item.is_(None))
)
_RERUNS = Statement(_RUNS.where(c.rerun_of == arg("id")).order_by(c.seq))
_LATEST = Statement(
    _RUNS.where(c.job_id == arg("job_id")).order_by(c.seq.desc()).limit(sql.number("count"))
)
_LATEST_SUCCESS = Statement(
    WHOLE.where(
        c.job_id == arg("job_id"),
        c.status.between(sql.constant(Status.SUCCESS), sql.constant(Status.SUCCESS)),
        c.ended_at.is_not(None),
    )
    .order_by(c.status.desc(), c.seq.desc())  # Only the index of outcomes gives this order.
    .limit(1)
)
_LATEST_EVENTS = Statement(
    select(c.id, c.events)
    .where(c.job_id == arg("job_id"))
    .order_by(c.seq.desc())
    .limit(sql.number("count"))
)
_RECENT = (
    select(c.id).where(c.tenant == arg("tenant")).order_by(c.seq.desc()).limit(sql.number("reach"))
).subquery()
_IDS_LIKE = Statement(select(_RECENT.c.id).where(_RECENT.c.id.like(arg("pattern"))))

# A caller that polls gets the same row again and again.
_summary = lru_cache(1024)(reader(ExecutionSummary, _SUMMARY, job_name="name"))
_ENTRY_AT = Statement(select(c.seq, c.id, c.output_size).where(c.seq == arg("seq")))


class Executions(Repository):
    def summary(self, execution_id: str) -> ExecutionSummary | None:
        for row in self.db.all(_GET_SUMMARY, id=execution_id):
            return ShownWaits(self.db).on(_summary(row[:-1]), row[-1])
        return None

    def get(self, execution_id: str) -> Execution | None:
        found = self.db.one(execution, _GET, id=execution_id)
        return found and ShownWaits(self.db).on(found, found.pool)

    def lock(self, execution_id: str) -> Execution | None:
        return self.db.one(execution, _LOCK, id=execution_id)

    def lock_all(self, execution_ids: Collection[str], *, wait: bool = True) -> Sequence[Execution]:
        statement = _LOCK if wait else _LOCK_IF_FREE
        rows = self.db.all_each(statement, [{"id": each} for each in sorted(execution_ids)])
        return [execution(row) for row in rows]

    def add(self, execution: Execution, receipt: Receipt | None = None) -> None:
        fields = _state(execution) | _fixed(execution) | _receipt_fields(execution, receipt)
        self.db.execute(_ADD, fields)
        self._announce(execution)

    def save(self, *executions: Execution) -> None:
        self.db.run_each(_SAVE, [_state(each) for each in executions])
        for each in executions:
            if each.secret_params and each.status.final:
                self.db.run(ERASE, execution_id=each.id, kind=PARAMS)
            if each.fan_out and each.fan_out.is_secret and each.status.final:
                self.db.run(ERASE_LIST, execution_id=each.id)
            self._announce(each)

    def receipt(
        self, job_id: int, owner: str, key: bytes
    ) -> tuple[Receipt, ExecutionSummary] | None:
        rows = self.db.all(_RECEIPT, job_id=job_id, owner=owner, key=key)
        for *summary, fingerprint, ttl, run_at in rows:
            lifetime = timedelta(milliseconds=ttl)
            receipt = Receipt(owner, key, fingerprint, lifetime, sql.instant(run_at))
            return receipt, _summary(tuple(summary))
        return None

    def drop_receipt(self, execution_id: str) -> None:
        self.db.run(_DROP_RECEIPT, id=execution_id)
        self.db.run(ERASE, execution_id=execution_id, kind=FINGERPRINT)

    def has_fired(self, job_id: int, slot: datetime) -> bool:
        return bool(self.db.all(_FIRED, job_id=job_id, slot=to_millis(slot)))

    def reruns(self, execution_id: str) -> Sequence[ExecutionSummary]:
        return [_summary(row) for row in self.db.all(_RERUNS, id=execution_id)]

    def ids_ending(self, tenant: str, ending: str, reach: int) -> Sequence[str]:
        return self.db.column(_IDS_LIKE, tenant=tenant, pattern=f"%{ending}", reach=reach)

    def latest(self, job_id: int, count: int) -> Sequence[ExecutionSummary]:
        return [_summary(row) for row in self.db.all(_LATEST, job_id=job_id, count=count)]

    def latest_success(self, job_id: int) -> Execution | None:
        return self.db.one(execution, _LATEST_SUCCESS, job_id=job_id)

    def latest_resources(self, job_id: int, count: int) -> dict[str, Resources]:
        return {
            execution_id: event.resources
            for execution_id, events in self.db.all(_LATEST_EVENTS, job_id=job_id, count=count)
            for event in sentences.load(Event, "reason", events)
            if event.resources
        }

    def page(
        self, tenant: str, grant: Grant | None, where: filters.Executions, paging: Paging
    ) -> Page[Execution]:
        found = Walk(self.db, tenant, grant, where).page(paging)
        stored = (execution(row[1:]) for row in self.db.all_at(_AT, found.records))
        shown = ShownWaits(self.db)
        return found.holding([shown.on(each, each.pool) for each in stored])

    def remove(self, execution_ids: Collection[str]) -> None:
        for execution_id in execution_ids:
            self.db.run(_REMOVE, id=execution_id)

    def _announce(self, execution: Execution) -> None:
        self.db.announce(topics.execution(execution.id))
        if execution.waiting_for is Wait.DEVICE:
            job = topics.device_job(execution.tenant, execution.job_name)
            self.db.announce(job, topics.device_group(execution.tenant, execution.job_group))
        elif execution.due_at is not None:
            self.db.announce(topics.WORK)
        if execution.waiting_for is Wait.WORKER and execution.placement.labels:
            self.db.announce(*topics.labels(execution.tenant, execution.placement))
        if execution.cancelling and execution.holder:
            self.db.announce(topics.cancellation(execution.holder))
        if execution.waiting_for in TIMED:
            self.db.announce(topics.TIMERS)


def execution(row: Row) -> Execution:
    found = _whole(row)
    # The column holds only the reason's text. The event that gave the reason has its code too.
    for event in reversed(found.events) if found.reason else ():
        if event.reason == found.reason:
            return replace(found, reason=event.reason)
    return found


def _names(text: str | None) -> frozenset[str]:
    return codec.decode(frozenset[str], text) if text else frozenset()


_whole = reader(
    Execution,
    WHOLE,
    {"askers": _names, "secret_params": _names, "events": partial(sentences.load, Event, "reason")},
    job_name="name",
)


def _names_text(names: frozenset[str]) -> str | None:
    return codec.encode(sorted(names)) if names else None


def _fixed(execution: Execution) -> dict[str, Any]:
    placement = execution.placement
    return {
        "tenant": execution.tenant,
        "job_id": execution.job_id,
        "revision": execution.revision,
        "runner": str(placement.runner),
        "placement": placement_text(placement),
        "priority": placement.priority,
        "pool": execution.pool,
        "run_at": execution.run_at and to_millis(execution.run_at),
        "askers": _names_text(execution.askers),
        "cause": execution.cause and str(execution.cause),
        "trigger_type": str(execution.trigger_type),
        "actor": execution.actor,
        "shares_output": execution.shares_output,
        "triggered_at": to_millis(execution.triggered_at),
        "scheduled_for": execution.scheduled_for and to_millis(execution.scheduled_for),
        "params": codec.encode(execution.params),
        "parent_id": execution.parent_id,
        "step": execution.step,
        "item": execution.item,
        "secret_params": _names_text(execution.secret_params),
        "rerun_of": execution.rerun_of,
        "reruns_own_slot": execution.reruns_own_slot,
        "plan": execution.plan and codec.encode(execution.plan),
    }


def _receipt_fields(execution: Execution, receipt: Receipt | None) -> dict[str, Any]:
    earliest = execution.run_at or execution.triggered_at
    return {
        "key_owner": receipt and receipt.owner,
        "key_digest": receipt and receipt.key,
        "fingerprint": receipt and receipt.fingerprint,
        "key_expires_at": receipt and to_millis(earliest + receipt.ttl),
    }


def _state(execution: Execution) -> dict[str, Any]:
    return {
        "id": execution.id,
        "status": str(execution.status),
        "attempt": execution.attempt,
        "polls": execution.polls,
        "polling": execution.polling,
        "waiting_for": execution.waiting_for and str(execution.waiting_for),
        "waiting_since": execution.waiting_since and to_millis(execution.waiting_since),
        "due_at": execution.due_at and to_millis(execution.due_at),
        "started_at": execution.started_at and to_millis(execution.started_at),
        "ended_at": execution.ended_at and to_millis(execution.ended_at),
        "holder": execution.holder,
        "lease_ends_at": execution.lease_ends_at and to_millis(execution.lease_ends_at),
        "cancelling": execution.cancelling,
        "exit_code": execution.exit_code,
        "output_size": execution.output_size,
        "reason": execution.reason and str(execution.reason),
        "result": execution.result,
        "events": sentences.dump(
            execution.events, "reason", omit_if_none=("output_start", "extension", "resources")
        ),
    }


class Search(Repository):
    def entries(
        self, tenant: str, grant: Grant | None, where: filters.Executions, paging: Paging
    ) -> Page[Entry]:
        found = Walk(self.db, tenant, grant, where).page(paging)
        return found.holding([Entry(*row) for row in self.db.all_at(_ENTRY_AT, found.records)])
