"""After a restore, copies newer facts from the replaced database into the restored one.

The schema decides how. The rows of a `revocable` table are chosen one by one. Executions and the
audit log are merged, so that what retention has deleted since the backup comes back. Any other
table is copied whole from the replaced database, so a new table needs no code here.

Each part is a transaction of its own, so that one damaged table does not cost the others.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import Column, Connection, Table, select

from oncegate.adapters.sql.database import Database
from oncegate.adapters.sql.schema import metadata
from oncegate.adapters.sql.schema.access import audit, peppers
from oncegate.adapters.sql.schema.columns import Revocation, revocations, short_lived_tables
from oncegate.adapters.sql.schema.hooks import subscriptions
from oncegate.adapters.sql.schema.jobs import calendars, jobs, pools, revisions, rollouts
from oncegate.adapters.sql.schema.runs import executions
from oncegate.domain.errors import Unavailable
from oncegate.domain.instants import to_millis
from oncegate.domain.runs.executions import Status
from oncegate.domain.upkeep.restores import CarriedOver, Difference, Fate

REPLACED = "replaced"
"""The name under which the replaced database is attached."""


class _Row(NamedTuple):
    name: str
    in_force: bool
    values: Mapping[str, Any]


class CarryOver:
    """Both databases are of this program's version. *held* are the ids of the peppers at hand."""

    def __init__(
        self, store: Database, replaced: Path, held: Sequence[str], now: datetime, *, intact: bool
    ) -> None:
        self._intact = intact
        self._store, self._replaced, self._held, self._now = store, replaced, held, now
        self._differences: list[Difference] = []
        self._unread: list[str] = []
        self._revisions: dict[int, int | None] = {}
        self._is_later = True  # Assume that an unreadable database is newer than the backup.

    def run(self) -> CarriedOver:
        with suppress(Unavailable), self._attached() as db:
            self._is_later = _continues(db)
        for kind in revocations():
            if kind.key.table is not jobs or not self._is_later:
                self._attempt(kind.key.table, self._credentials, kind)
        has_history, ended = False, {}
        if self._is_later:
            self._attempt(peppers, self._peppers)
            has_jobs = self._attempt(jobs, self._jobs)
            for table in _plain_tables():
                self._attempt(table, _mirror, table)
            has_history = self._intact and has_jobs and self._attempt(executions, _merge_history)
            if not has_history:
                self._unread += [executions.name, audit.name]
        with suppress(Unavailable), self._attached() as db:
            ended = _ended(db, missing_too=has_history)
        with self._store.exclusive() as db:
            _drop_dangling(db)
        unread = sorted(set(self._unread))
        return CarriedOver(
            self._differences, unread, self._is_later, has_history, ended, self._revisions
        )

    @contextmanager
    def _attached(self) -> Iterator[Connection]:
        with self._store.exclusive() as db:  # Foreign keys are off, so no delete cascades.
            db.exec_driver_sql(f"ATTACH ? AS {REPLACED}", (str(self._replaced),))
            yield db

    def _attempt(self, table: Table, step: Callable[..., Any], *arguments: object) -> bool:
        try:
            with self._attached() as db:
                differences = step(db, *arguments)
        except Unavailable:
            self._unread.append(table.name)
            return False
        self._differences += differences or ()
        return True

    def _credentials(self, db: Connection, kind: Revocation) -> list[Difference]:
        table = kind.key.table
        then, since = self._rows(db, kind, None), self._rows(db, kind, REPLACED)
        found, taken = [], {}
        for key, old in then.items():
            if (new := since.get(key)) is None:
                if self._is_later and old.in_force:
                    found.append(_difference(Fate.UNKNOWN, kind, old))
            elif self._is_later or _is_ahead(new, old):
                taken[key] = new
                if _changed(kind, old, new):
                    found.append(_difference(Fate.KEPT, kind, new))
            elif old.in_force and _changed(kind, old, new):
                found.append(_difference(Fate.UNDONE, kind, old))
        if self._is_later:
            made = {key: row for key, row in since.items() if key not in then}
            needed = _needed(db, kind, made, with_history=self._intact)
            for key, row in made.items():
                # Copy an ended credential too, so that a second restore cannot revive it.
                if key in needed or not row.in_force:
                    taken[key] = row
                if row.in_force:
                    found.append(
                        _difference(Fate.KEPT if key in needed else Fate.REMOVED, kind, row)
                    )
        if taken:
            chosen = table.delete().where(kind.key == sa.bindparam("key"))
            db.execute(chosen, [{"key": key} for key in taken])
            rows = [dict(row.values) for row in taken.values()]
            db.execute(table.insert().prefix_with("OR IGNORE"), rows)
        return found

    def _rows(self, db: Connection, kind: Revocation, schema: str | None) -> dict[object, _Row]:
        table = kind.key.table
        query = select(kind.name.label(None), kind.in_force.label(None), table)
        options = {"schema_translate_map": {None: schema}}
        rows = db.execute(query, {"now": to_millis(self._now)}, execution_options=options)
        read = (_Row(n, f, dict(zip(table.c.keys(), v, strict=True))) for n, f, *v in rows)
        return {row.values[kind.key.name]: row for row in read}

    def _peppers(self, db: Connection) -> None:
        """Copy the ids of the peppers at hand. With a missing one's id, the gate would not open."""
        theirs = _theirs(peppers).c
        new = theirs.id.in_(self._held), theirs.id.not_in(select(peppers.c.id))
        ids = select(theirs.id).where(*new).order_by(theirs.seq)
        db.execute(peppers.insert().from_select(["id"], ids))

    def _jobs(self, db: Connection) -> list[Difference]:
        """Copy every job's current row. The use case then restores the backup's definitions."""
        theirs = _theirs(revisions)
        new = theirs.c.id.not_in(select(revisions.c.id))
        if db.scalar(select(theirs.c.id).where(new, theirs.c.pepper_id.not_in(self._held))):
            raise Unavailable("A definition is encrypted under a pepper that is missing.")
        for table in jobs, revisions:  # Neither is ever deleted.
            if db.scalar(select(table.c.id).where(table.c.id.not_in(select(_theirs(table).c.id)))):
                raise Unavailable("The replaced database has lost jobs.")
        kind = jobs.info["revocation"]
        then, since = self._rows(db, kind, None), self._rows(db, kind, REPLACED)
        _copy(db, revisions, theirs, new)
        for shared in pools, calendars:  # A restored definition may need one that has gone since.
            _copy(db, shared, _theirs(shared), prefix="OR REPLACE")
        _mirror(db, jobs)
        _mirror(db, subscriptions)
        found, defined = [], {}
        for key, row in since.items():
            old = then.get(key)
            revision = old.values["revision"] if old else None
            if revision != row.values["revision"] and not row.values["pruned"]:
                defined[row.values["id"]] = revision
            if old and old.in_force != row.in_force:
                found.append(_difference(Fate.KEPT, kind, row))
        self._revisions = defined
        return found


def _theirs(table: Table) -> sa.TableClause:
    return sa.table(table.name, *map(sa.column, table.c.keys()), schema=REPLACED)


def _continues(db: Connection) -> bool:
    """Whether the replaced audit log holds the backup's last event, or begins after it."""
    ours, theirs = audit.c, _theirs(audit).alias().c
    keys = "seq", "time", "action", "target"
    last = db.execute(select(*(ours[key] for key in keys)).order_by(ours.seq.desc())).first()
    if last is None:
        return True
    following = select(*(theirs[key] for key in keys)).where(theirs.seq >= last.seq)
    first = db.execute(following.order_by(theirs.seq)).first()
    return first is not None and (first.seq > last.seq or tuple(first) == tuple(last))


def _difference(fate: Fate, kind: Revocation, row: _Row) -> Difference:
    return Difference(fate, kind.noun, row.name, row.values[kind.key.name], row.values["tenant"])


def _changed(kind: Revocation, old: _Row, new: _Row) -> bool:
    return old.in_force != new.in_force or any(old.values[t] != new.values[t] for t in kind.terms)


def _is_ahead(new: _Row, old: _Row) -> bool:
    """Whether *new* is revoked or has a higher generation, which proves it to be the later row."""
    if old.values.get("revoked_at") is not None:
        return False
    raised: bool = new.values.get("generation", 0) > old.values.get("generation", 0)
    return raised or new.values.get("revoked_at") is not None


def _needed(
    db: Connection, kind: Revocation, made: Mapping[object, _Row], *, with_history: bool
) -> set[object]:
    """Return the keys of the new credentials that restored rows refer to, or were rotated into."""
    needed = set[object]()
    for table in (t for t in metadata.tables.values() if with_history or _owner(t) is None):
        for key in table.foreign_keys:
            if key.column is kind.key and key.parent.info.get("keeps_target"):
                needed.update(db.scalars(select(_theirs(table).c[key.parent.name]).distinct()))
    if (column := kind.follows) is not None:
        [key] = column.foreign_keys
        heirs = {row.values[column.name]: each for each, row in made.items()}
        for present in db.scalars(select(key.column)).all():
            while (present := heirs.pop(present, None)) is not None:
                needed.add(present)
    return needed


def _plain_tables() -> list[Table]:
    special = {peppers, revisions, rollouts, subscriptions, pools, calendars, executions, audit}
    special.update(short_lived_tables(), (kind.key.table for kind in revocations()))
    return [t for t in metadata.tables.values() if t not in special and _owner(t) is None]


def _owner(table: Table) -> Column[Any] | None:
    """The column that makes a table's rows part of an execution."""
    keys = (key for key in table.foreign_keys if key.ondelete == "CASCADE")
    return next((key.parent for key in keys if key.column.table is executions), None)


def _copy(
    db: Connection, table: Table, source: sa.FromClause, *where: Any, prefix: str = ""
) -> None:
    insert = table.insert().prefix_with(prefix)
    db.execute(insert.from_select(table.c.keys(), select(source).where(*where)))


def _mirror(db: Connection, table: Table) -> None:
    db.execute(table.delete())
    _copy(db, table, _theirs(table))


def _append(db: Connection, table: Table, source: sa.FromClause, *where: Any) -> None:
    """Copy rows in order, with new `seq` values, because SQLite reuses those of deleted rows."""
    columns = [column for column in source.c if column.name != "seq"]
    rows = select(*columns).where(*where).order_by(source.c.seq)
    db.execute(table.insert().from_select([column.name for column in columns], rows))


def _merge_history(db: Connection) -> None:
    theirs = _theirs(executions).alias("theirs")
    e, t = executions.c, theirs.c
    # A key that has been used again belongs to its newer execution.
    same_key = (t[name] == e[name] for name in ("job_id", "key_owner", "key_digest"))
    reused = e.key_digest.is_not(None), sa.exists().where(*same_key, t.id != e.id)
    db.execute(executions.update().where(*reused).values(key_digest=None))
    state = {column.name: column for column in t if column.name not in ("seq", "id")}
    db.execute(executions.update().where(e.id == t.id).values(state))
    _append(db, executions, theirs, t.id.not_in(select(e.id)))
    for table in metadata.tables.values():
        if (owner := _owner(table)) is not None:
            db.execute(table.delete().where(owner.is_(None) | owner.in_(select(t.id))))
            _copy(db, table, _theirs(table))
    events = _theirs(audit).alias()
    last = db.scalar(select(sa.func.max(audit.c.seq))) or 0
    _copy(db, audit, events, events.c.seq > last)


def _ended(db: Connection, *, missing_too: bool) -> dict[str, Status]:
    """Return the final status of each open execution that ended after the backup.

    With *missing_too*, an execution that retention has since deleted counts as `LOST`.
    """
    theirs = _theirs(executions).alias()
    rows = select(executions.c.id, theirs.c.status).where(executions.c.ended_at.is_(None))
    rows = rows.join_from(executions, theirs, theirs.c.id == executions.c.id, isouter=missing_too)
    found = {each: Status(status or Status.LOST) for each, status in db.execute(rows)}
    return {each: status for each, status in found.items() if status.final}


def _drop_dangling(db: Connection) -> None:
    """Remove what refers to a credential that was not carried over, such as a hook's log."""
    for table in metadata.sorted_tables:
        for key in table.foreign_keys:
            target = key.column.table.alias().c[key.column.name]
            dangling = key.parent.is_not(None), key.parent.not_in(select(target))
            if key.parent.nullable and "revocation" in table.info:
                db.execute(table.update().where(*dangling).values({key.parent.name: None}))
            else:
                db.execute(table.delete().where(*dangling))
