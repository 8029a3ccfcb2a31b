"""Questions about a whole database, across its tenants, for checks, backups and restores."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain

from sqlalchemy import Connection, bindparam, exists, func, inspect, or_, select

from oncegate.adapters.sql.repositories.execution_secrets import context_of
from oncegate.adapters.sql.repositories.hooks import seal_context
from oncegate.adapters.sql.repositories.second_factors import sealing_context
from oncegate.adapters.sql.schema import metadata
from oncegate.adapters.sql.schema.alerts import deliveries
from oncegate.adapters.sql.schema.hooks import hooks
from oncegate.adapters.sql.schema.jobs import jobs, revisions
from oncegate.adapters.sql.schema.people import second_factors, users
from oncegate.adapters.sql.schema.runs import execution_secrets, executions
from oncegate.adapters.sql.schema.workers import evidence
from oncegate.domain.errors import Damaged, PepperMissing
from oncegate.ports.keyring import Keyring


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


def undecryptable(connection: Connection, keyring: Keyring) -> list[str]:
    problems = []
    encrypted = chain(
        _definitions_in_use(connection),
        _second_factors(connection),
        _hook_secrets(connection),
        _execution_secrets(connection),
    )
    for pepper_id, sealed, context, problem in encrypted:
        try:
            with suppress(PepperMissing):  # A missing pepper is reported once, by itself.
                keyring.unseal(pepper_id, sealed, context)
        except Damaged:
            problems.append(problem)
    return problems


def _definitions_in_use(connection: Connection) -> Iterator[tuple[str, bytes, str, str]]:
    """The revisions that may still be run or announced."""
    r, e, d = revisions.c, executions.c, deliveries.c
    plans = connection.scalars(select(e.plan).where(e.plan.is_not(None), e.ended_at.is_(None)))
    pinned = {each for plan in plans for each in json.loads(plan)["revisions"].values()}
    in_use = or_(
        r.id.in_(bindparam("pinned", sorted(pinned), literal_execute=True)),
        (r.id == jobs.c.revision) & ~jobs.c.pruned,
        r.id.in_(select(e.revision).where(e.ended_at.is_(None))),
        r.id.in_(select(d.revision).where(d.due_at.is_not(None))),
    )
    query = select(r.pepper_id, r.sealed, r.id, jobs.c.name).join_from(revisions, jobs)
    for pepper_id, sealed, revision, job in connection.execute(query.where(in_use)):
        problem = f"The stored definition of the job {job!r} is damaged; apply it again."
        yield pepper_id, sealed, f"revision {revision}", problem


def _second_factors(connection: Connection) -> Iterator[tuple[str, bytes, str, str]]:
    f = second_factors.c
    query = select(f.pepper_id, f.sealed, f.user_id, users.c.name).join_from(second_factors, users)
    for pepper_id, sealed, user_id, name in connection.execute(query.where(f.sealed.is_not(None))):
        problem = f"The second factor of {name!r} is damaged; run users reset-second-factor."
        yield pepper_id, sealed, sealing_context(user_id), problem


def _hook_secrets(connection: Connection) -> Iterator[tuple[str, bytes, str, str]]:
    h = hooks.c
    query = select(h.pepper_id, h.sealed, h.id, h.name).where(h.revoked_at.is_(None))
    for pepper_id, sealed, hook_id, name in connection.execute(query):
        problem = f"The secret of the hook {name!r} is damaged; rotate it."
        yield pepper_id, sealed, seal_context(hook_id), problem


def _execution_secrets(connection: Connection) -> Iterator[tuple[str, bytes, str, str]]:
    rows = connection.execute(select(execution_secrets).execution_options(yield_per=100))
    for execution_id, kind, pepper_id, sealed in rows:
        problem = f"A secret value of the execution {execution_id} is damaged ({kind})."
        yield pepper_id, sealed, context_of(execution_id, kind), problem


def evidence_digests(connection: Connection) -> Sequence[str]:
    digests = select(evidence.c.sha256).distinct().order_by(evidence.c.sha256)
    return connection.scalars(digests).all()


def unfinished(connection: Connection) -> Sequence[str]:
    e = executions.c
    return connection.scalars(select(e.id).where(e.ended_at.is_(None)).order_by(e.seq)).all()
