"""The credentials and jobs that a restore can bring back into force, and the sessions it ends."""

from datetime import datetime

from sqlalchemy import Connection, inspect, select

from oncegate.adapters.sql.schema.credentials import revocations, short_lived_tables
from oncegate.domain.instants import to_millis
from oncegate.ports.maintenance import Revocable


def read(connection: Connection, now: datetime) -> dict[str, Revocable]:
    """The database may be of an older version, so only its own tables and columns are read."""
    schema, found = inspect(connection), {}
    for kind in revocations():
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
    for table in short_lived_tables():
        connection.execute(table.delete())
