"""Questions about a whole database, across its tenants, for checks, backups and restores."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from sqlalchemy import Connection, exists, func, inspect, or_, select

from oncegate.adapters.sql.schema import metadata
from oncegate.adapters.sql.schema.deliveries import deliveries
from oncegate.adapters.sql.schema.devices import access_tokens, devices, evidence
from oncegate.adapters.sql.schema.executions import executions
from oncegate.adapters.sql.schema.jobs import jobs, revisions
from oncegate.adapters.sql.schema.tokens import tokens
from oncegate.adapters.sql.schema.users import sessions, users
from oncegate.domain.instants import to_millis

TermsByName = Mapping[str, object]


def damage(connection: Connection) -> list[str]:
    """What SQLite finds wrong with its file. PostgreSQL has no such check built in."""
    if connection.dialect.name != "sqlite":
        return []
    findings = connection.exec_driver_sql("PRAGMA integrity_check(10)").scalars()
    return [f"The database is damaged: {' '.join(f.split())}." for f in findings if f != "ok"]


def broken_references(connection: Connection) -> list[str]:
    present = set(inspect(connection).get_table_names())
    if missing := sorted(metadata.tables.keys() - present):
        return [f"The table {name!r} is missing." for name in missing]
    problems = []
    for table in metadata.tables.values():
        for key in table.foreign_keys:
            target = key.column.table.alias().c[key.column.name]
            dangling = key.parent.is_not(None), ~exists().where(target == key.parent)
            if count := connection.scalar(select(func.count()).select_from(table).where(*dangling)):
                problems.append(f"{key.parent} has references to missing rows: {count}.")
    return sorted(problems)


def definitions(connection: Connection) -> Mapping[int, str]:
    """The revisions that may still be run or announced, each with the name of its job."""
    r, e, d = revisions.c, executions.c, deliveries.c
    needed = or_(
        (r.id == jobs.c.revision) & ~jobs.c.pruned,
        r.id.in_(select(e.revision).where(e.ended_at.is_(None))),
        r.id.in_(select(d.revision).where(d.due_at.is_not(None))),
    )
    rows = connection.execute(select(r.id, jobs.c.name).join_from(revisions, jobs).where(needed))
    return {revision: name for revision, name in rows}  # noqa: C416


def evidence_digests(connection: Connection) -> Sequence[str]:
    digests = select(evidence.c.sha256).distinct().order_by(evidence.c.sha256)
    return connection.scalars(digests).all()


def unfinished(connection: Connection) -> Sequence[str]:
    e = executions.c
    return connection.scalars(select(e.id).where(e.ended_at.is_(None)).order_by(e.seq)).all()


def access(connection: Connection, now: datetime) -> tuple[TermsByName, TermsByName]:
    """The credentials and jobs that are in force, and those that are not, each with its terms."""
    t, u, d, j = tokens.c, users.c, devices.c, jobs.c
    active = t.revoked_at.is_(None) & (t.expires_at > to_millis(now))
    kinds = {
        "token": (t.tenant, t.account, t.key_id, active, t.expires_at, t.terms),
        "user": (u.tenant, u.name, u.id, u.enabled, u.generation, u.permissions),
        "device": (d.tenant, d.name, d.id, d.enabled & d.revoked_at.is_(None), d.generation),
        "job": (j.tenant, j.name, j.id, j.enabled & ~j.pruned, j.revision),
    }
    in_force: dict[str, object] = {}
    ended: dict[str, object] = {}
    for kind, columns in kinds.items():
        for tenant, name, key, live, *terms in connection.execute(select(*columns)):
            (in_force if live else ended)[f"{kind} {name} ({key}, tenant {tenant})"] = terms
    return in_force, ended


def end_sessions(connection: Connection) -> None:
    connection.execute(sessions.delete())
    connection.execute(access_tokens.delete())
