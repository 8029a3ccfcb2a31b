"""Jobs, and their definitions, which are stored encrypted."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import lru_cache, partial
from typing import Any

from msgspec import ValidationError
from sqlalchemy import ColumnElement, false, func, literal_column, or_, select

from oncegate.adapters.sql import codec, matching
from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.json_fields import JsonField
from oncegate.adapters.sql.rows import reader, writer
from oncegate.adapters.sql.schema.hooks import subscriptions
from oncegate.adapters.sql.schema.jobs import jobs, revisions, troubles
from oncegate.adapters.sql.statements import Connection, Listing, Repository, Statement, arg
from oncegate.domain import filters
from oncegate.domain.access.grants import Grant
from oncegate.domain.errors import Damaged
from oncegate.domain.instants import to_millis
from oncegate.domain.jobs import inline
from oncegate.domain.jobs.jobs import Definition, Job
from oncegate.domain.jobs.placement import Placement
from oncegate.domain.jobs.rules import REBOOT
from oncegate.domain.paging import Page, Paging
from oncegate.domain.values import replace
from oncegate.ports import topics
from oncegate.ports.keyring import Keyring

MOST_REMEMBERED = 2048
_FEW, _MOST_GROUPS = 200, 1000

c, r = jobs.c, revisions.c
_NAMED = Statement(select(jobs).where(c.tenant == arg("tenant"), c.name == arg("job")))
_NUMBERED = Statement(
    select(jobs).where(sql.unindexed(c.tenant) == arg("tenant"), c.id == arg("job"))
)
_LOCK = sql.locked(select(jobs).where(c.id == arg("id")), jobs)
_INLINE = Statement(select(jobs).where(c.tenant == arg("tenant"), c.workflow == arg("name")))
_ADD = sql.inserting(jobs)
_SAVE = sql.updating(
    jobs,
    "id",
    "source revision placement rules enabled pruned next_fire_at last_fired_at cursor_moved_at "
    "job_group",
)
_DUE = select(jobs).where(c.next_fire_at <= arg("now")).order_by(c.next_fire_at)
_TAKE_DUE = sql.locked(_DUE.limit(sql.number("limit")), jobs, skip=True)
_NEXT = Statement(select(func.min(c.next_fire_at)).where(c.next_fire_at.is_not(None)))
_AHEAD = Statement(
    select(c.id).where(c.cursor_moved_at > arg("after")).order_by(c.id).limit(sql.number("limit"))
)
_DISABLED: ColumnElement[bool] = literal_column("NOT enabled")  # as its partial index has it
LISTED = c.workflow.is_(None)
"""The job of an inline step is in no list of jobs."""
_MENTIONS_REBOOT = Statement(
    select(jobs).where(c.enabled, ~c.pruned, JsonField(c.rules, "schedule").contains(REBOOT))
)

s = subscriptions.c
_SUBSCRIBE = sql.inserting(subscriptions)
_UNSUBSCRIBE = Statement(subscriptions.delete().where(s.job_id == arg("job_id")))
_SUBSCRIBERS = Statement(
    select(jobs)
    .join_from(subscriptions, jobs)
    .where(s.tenant == arg("tenant"), s.hook == arg("hook"), ~c.pruned)
    .order_by(s.job_id)
    .limit(sql.number("limit"))
)

_ADD_REVISION = sql.inserting(revisions)
_REVISION = Statement(select(r.pepper_id, r.sealed).where(r.id == arg("id")))
_STALE = Statement(select(r.id).where(r.pepper_id != arg("pepper_id")).limit(sql.number("limit")))
_RESEAL = sql.updating(revisions, "id", "pepper_id sealed")

_job = lru_cache(1024)(reader(Job, jobs))
_columns = writer(Job, jobs)


def dump_definition(definition: Definition) -> bytes:
    return codec.encode(definition).encode()


def load_definition(stored: bytes) -> Definition:
    try:
        return codec.decode(Definition, stored)
    except ValidationError:  # Its text could quote the definition, secrets included.
        raise Damaged("The stored definition is of a kind that this program cannot read.") from None


class Jobs(Repository):
    def __init__(self, db: Connection, keyring: Keyring, remembered: dict[int, Definition]) -> None:
        super().__init__(db)
        self._keyring = keyring
        self._remembered = remembered  # safe to share, because a revision never changes

    def get(self, tenant: str, job: str | int) -> Job | None:
        statement = _NUMBERED if isinstance(job, int) else _NAMED
        return self.db.one(_job, statement, tenant=tenant, job=job)

    def lock(self, job_id: int) -> Job:
        return _job(self.db.all(_LOCK, id=job_id)[0])

    def lock_only(self, job_id: int) -> None:
        if self.db.locks_rows:
            self.db.all(_LOCK, id=job_id)

    def add(self, job: Job, definition: Definition) -> Job:
        self.db.run(_ADD, **_row(job))
        [job_id] = self.db.column(_NAMED, tenant=job.tenant, job=job.name)
        job = replace(job, id=job_id)
        self._add_revision(job, definition)
        self._subscribe(job)
        self.db.announce(topics.SCHEDULES)
        return job

    def save(self, job: Job, definition: Definition | None = None) -> None:
        self.db.run(_SAVE, **_row(job))
        if definition is not None:
            self._add_revision(job, definition)
            self.db.run(_UNSUBSCRIBE, job_id=job.id)
            self._subscribe(job)
        self.db.announce(topics.SCHEDULES)

    def definition(self, revision: int) -> Definition:
        if (definition := self._remembered.get(revision)) is None:
            if len(self._remembered) >= MOST_REMEMBERED:
                self._remembered.clear()
            definition = load_definition(self._unseal(revision))
            self._remembered[revision] = definition
        return definition

    def page(
        self, tenant: str, grant: Grant | None, paging: Paging, where: filters.Jobs = filters.Jobs()
    ) -> Page[Job]:
        if where == filters.Jobs():
            return _listing(tenant, grant).page(self.db, _job, paging)
        in_tenant, *conditions = _visible(tenant, grant)
        chosen: list[ColumnElement[bool]] = []
        if where.name is not None:
            # An index alone tells which few have the name. If many do, the page soon fills.
            found = named(self.db, tenant, where.name)
            ids = self.db.column(Statement(select(c.id).where(in_tenant, found).limit(_FEW + 1)))
            if len(ids) <= _FEW:
                chosen.append(c.id.in_(ids))
            else:
                conditions.append(found)
        if where.status == filters.FAILING:
            chosen.append(c.id.in_(select(troubles.c.job_id).where(troubles.c.tenant == tenant)))
        elif where.status is not None:
            conditions.append(c.enabled if where.status == filters.ENABLED else _DISABLED)
        conditions += [sql.unindexed(c.tenant) == tenant, *chosen] if chosen else [in_tenant]
        order = [c.next_fire_at.nulls_last()] if where.sort == "next" else []
        listing = Listing(select(jobs).order_by(*order, c.name), jobs, *conditions)
        return listing.page(self.db, _job, paging)

    def names(self, tenant: str, grant: Grant | None = None) -> Mapping[int, str]:
        names = select(c.id, c.name).where(*_granted(tenant, grant)).order_by(c.name)
        return {row[0]: row[1] for row in self.db.all(Statement(names))}

    def inline_steps(self, workflow: Job) -> Sequence[Job]:
        rows = self.db.all(_INLINE, tenant=workflow.tenant, name=workflow.name)
        return sorted(map(_job, rows), key=lambda job: job.id)

    def names_near(self, tenant: str, grant: Grant | None, name: str, limit: int) -> Sequence[str]:
        names = select(c.name).where(*_visible(tenant, grant)).limit(limit)
        before = names.where(c.name < name).order_by(c.name.desc())
        after = names.where(c.name >= name).order_by(c.name)
        return [*self.db.column(Statement(before)), *self.db.column(Statement(after))]

    def defined_by(self, tenant: str, *sources: str) -> Sequence[str]:
        names = select(c.name).where(c.tenant == tenant, c.source.in_(sources), ~c.pruned, LISTED)
        return self.db.column(Statement(names.order_by(c.name)))

    def subscribers(self, tenant: str, hook: str, limit: int) -> Sequence[Job]:
        return list(map(_job, self.db.all(_SUBSCRIBERS, tenant=tenant, hook=hook, limit=limit)))

    def at_reboot(self) -> Sequence[Job]:
        return [job for job in map(_job, self.db.all(_MENTIONS_REBOOT)) if job.rules.at_reboot]

    def groups(self, tenant: str, limit: int, grant: Grant | None = None) -> Sequence[str]:
        groups = select(c.job_group).distinct().where(*_visible(tenant, grant))
        return self.db.column(Statement(groups.order_by(c.job_group).limit(limit)))

    def take_due(self, limit: int) -> Sequence[Job]:
        return [
            _job(row) for row in self.db.all(_TAKE_DUE, now=to_millis(self.db.now), limit=limit)
        ]

    def scheduled_ahead(self, after: datetime, limit: int) -> Sequence[int]:
        return self.db.column(_AHEAD, after=to_millis(after), limit=limit)

    def next_fire_at(self) -> datetime | None:
        return sql.instant(self.db.column(_NEXT)[0])

    def reseal(self, limit: int) -> int:
        stale = self.db.column(_STALE, pepper_id=self._keyring.newest(), limit=limit)
        moved = 0
        for revision in stale:
            with suppress(Damaged):
                moved += self.db.run(_RESEAL, **self._seal(revision, self._unseal(revision)))
        return moved

    def _subscribe(self, job: Job) -> None:
        for hook in sorted({each.hook for each in job.rules.on}):
            self.db.run(_SUBSCRIBE, job_id=job.id, hook=hook, tenant=job.tenant)

    def _add_revision(self, job: Job, definition: Definition) -> None:
        sealed = self._seal(job.revision, dump_definition(definition))
        self.db.run(_ADD_REVISION, job_id=job.id, **sealed)

    def _seal(self, revision: int, plain: bytes) -> dict[str, Any]:
        pepper_id, sealed = self._keyring.seal(plain, f"revision {revision}")
        return {"id": revision, "pepper_id": pepper_id, "sealed": sealed}

    def _unseal(self, revision: int) -> bytes:
        [(pepper_id, sealed)] = self.db.all(_REVISION, id=revision)
        return self._keyring.unseal(pepper_id, sealed, f"revision {revision}")


def covered_by(grant: Grant) -> ColumnElement[bool]:
    """An empty side is left out, since it would keep the other from using its index."""
    sides = (c.name, grant.jobs), (c.job_group, grant.groups), (c.workflow, grant.workflows)
    return or_(false(), *(column.in_(sorted(names)) for column, names in sides if names))


_GROUP = sql.distinct_values(c.job_group, c.tenant == arg("tenant")).c.value
_FIRST_GROUPS = Statement(select(_GROUP).where(_GROUP.is_not(None)).limit(_MOST_GROUPS))


def named(db: Connection, tenant: str, text: str) -> ColumnElement[bool]:
    """Many jobs share few groups. If no group can hold the text, a job's is not compared."""
    groups = db.column(_FIRST_GROUPS, tenant=tenant)
    possible = len(groups) == _MOST_GROUPS or matching.may_hold(" ".join(groups), text)
    columns = (c.name, c.job_group) if possible else (c.name,)
    return or_(*(matching.holds(db, column, text) for column in columns))


@lru_cache(256)
def _listing(tenant: str, grant: Grant | None) -> Listing:
    return Listing(select(jobs).order_by(c.name), jobs, *_visible(tenant, grant))


def _visible(tenant: str, grant: Grant | None) -> list[ColumnElement[bool]]:
    return [*_granted(tenant, grant), LISTED]


def _granted(tenant: str, grant: Grant | None) -> list[ColumnElement[bool]]:
    return [c.tenant == tenant, ~c.pruned, *([] if grant is None else [covered_by(grant)])]


placement_of = lru_cache(1024)(partial(codec.decode, Placement))


@lru_cache(1024)
def placement_text(placement: Placement) -> str:
    return codec.encode(placement)


def _row(job: Job) -> dict[str, Any]:
    return _columns(job) | {"job_group": job.rules.group, "workflow": inline.workflow_of(job.name)}
