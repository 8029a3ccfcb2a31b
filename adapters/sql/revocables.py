"""The credentials and jobs that a restore can bring back into force, and the sessions it ends."""

from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Column, ColumnElement, Connection, inspect, select

from oncegate.adapters.sql.schema.devices import access_tokens, devices
from oncegate.adapters.sql.schema.hooks import hooks
from oncegate.adapters.sql.schema.jobs import jobs
from oncegate.adapters.sql.schema.second_factors import second_factors
from oncegate.adapters.sql.schema.sessions import sessions
from oncegate.adapters.sql.schema.tokens import tokens
from oncegate.adapters.sql.schema.trusts import trust_tokens, trusts
from oncegate.adapters.sql.schema.users import users
from oncegate.adapters.sql.statements import number
from oncegate.domain.instants import to_millis
from oncegate.ports.maintenance import Revocable


class Kind(NamedTuple):
    noun: str
    name: ColumnElement[Any]
    key: Column[Any]
    in_force: ColumnElement[bool]
    terms: tuple[str, ...]
    """The columns whose change takes some access away."""


t, u, d, j = tokens.c, users.c, devices.c, jobs.c
_ACTIVE_TOKEN = t.revoked_at.is_(None) & (t.expires_at > number("now"))
f = second_factors.c
_FACTORS_USER = select(u.name).where(u.id == f.user_id).scalar_subquery()

KINDS = (
    Kind("trust", trusts.c.name, trusts.c.id, trusts.c.revoked_at.is_(None), ()),
    Kind("token", t.account, t.key_id, _ACTIVE_TOKEN, ("expires_at", "terms")),
    Kind(
        "user", u.name, u.id, u.enabled, ("generation", "role", "permissions", "job_grant", "teams")
    ),
    Kind(
        "second factor of",
        _FACTORS_USER,
        f.user_id,
        f.sealed.is_not(None),
        ("enrolled_at", "recovery_digests"),
    ),
    Kind("device", d.name, d.id, d.enabled & d.revoked_at.is_(None), ("generation",)),
    Kind("hook", hooks.c.name, hooks.c.id, hooks.c.revoked_at.is_(None), ("generation",)),
    Kind("job", j.name, j.id, j.enabled & ~j.pruned, ("revision",)),
)
SESSIONS = sessions, access_tokens, trust_tokens


def read(connection: Connection, now: datetime) -> dict[str, Revocable]:
    """The database may be of an older version, so only its own tables and columns are read."""
    schema, found = inspect(connection), {}
    for kind in KINDS:
        table = kind.key.table
        if not schema.has_table(table.name):
            continue
        present = {column["name"] for column in schema.get_columns(table.name)}
        terms = [table.c[name] for name in kind.terms if name in present]
        query = select(table.c.tenant, kind.name, kind.key, kind.in_force, *terms)
        rows = connection.execute(query, {"now": to_millis(now)})
        for tenant, name, key, in_force, *values in rows:
            state = {column.name: value for column, value in zip(terms, values, strict=True)}
            found[f"{kind.noun} {name} ({key}, tenant {tenant})"] = Revocable(in_force, state)
    return found


def end_sessions(connection: Connection) -> None:
    for table in SESSIONS:
        connection.execute(table.delete())
