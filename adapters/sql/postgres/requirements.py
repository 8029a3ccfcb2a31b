"""What the store needs of a PostgreSQL database. It is checked when a gate is opened or made."""

import secrets
from contextlib import closing

from psycopg.errors import InsufficientPrivilege
from psycopg.sql import SQL, Identifier

from oncegate.adapters.sql.postgres.connections import Address, DbConnection
from oncegate.adapters.sql.schema import metadata
from oncegate.domain.errors import Misconfigured

ECHO = 2.0
"""Seconds for a notification to come back through a pooler."""

_FACTS = """
    SELECT to_regclass('oncegate_version') IS NOT NULL, current_user, current_schema(),
        coalesce(has_schema_privilege(current_schema(), 'CREATE'), false),
        ARRAY(SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema())
"""


def require_own_session(connection: DbConnection, address: Address) -> None:
    """Refuse a pooler that lends a server connection for only a transaction or a statement.

    Timeouts, `synchronous_commit` and LISTEN all belong to a session, and would be lost silently.
    """
    [(backend,)] = connection.execute("SELECT pg_backend_pid()")
    if backend == connection.info.backend_pid:  # A pooler would report an invented process id.
        return
    channel = f"oncegate_{secrets.token_hex(8)}"
    connection.execute(f"LISTEN {channel}")
    with closing(DbConnection.to(address)) as other:
        other.execute(f"NOTIFY {channel}")
    heard = list(connection.notifies(timeout=ECHO, stop_after=1))
    connection.execute(f"UNLISTEN {channel}")
    if not heard:
        raise Misconfigured(
            "PostgreSQL is behind a pooler in transaction or statement mode, which loses session "
            "settings and LISTEN; connect directly, or set the pooler to session mode."
        )


def require_schema(connection: DbConnection, schema: str) -> None:
    """Create a missing schema. `IF NOT EXISTS` would need the privilege even if it exists."""
    if connection.execute("SELECT 1 FROM pg_namespace WHERE nspname = %s", (schema,)).fetchall():
        return
    try:
        connection.execute(SQL("CREATE SCHEMA {}").format(Identifier(schema)))
    except InsufficientPrivilege:
        raise Misconfigured(
            f"The schema {schema!r} does not exist, and the PostgreSQL user may not create it; "
            "create it with that user as its owner."
        ) from None


def require_fit_for_tables(connection: DbConnection) -> None:
    """Refuse a database that has no gate yet and in which the tables cannot be created."""
    [(has_gate, user, schema, may_create, tables)] = connection.execute(_FACTS)
    if has_gate:
        return
    if problem := encoding_problem(connection):
        raise Misconfigured(problem)
    if not may_create:
        where = f"the schema {schema!r}" if schema else "any schema of its search_path"
        raise Misconfigured(
            f"The PostgreSQL user {user!r} may not create tables in {where}; make it the owner of "
            "the database, or grant it CREATE on a schema."
        )
    if taken := sorted(metadata.tables.keys() & tables):
        raise Misconfigured(
            f"The schema {schema!r} already has a table {taken[0]!r}, which is not Oncegate's; use "
            "an empty database, or give the gate a schema of its own with the setting "
            "'database_schema', or with '?options=-csearch_path%3DNAME'."
        )


def encoding_problem(connection: DbConnection) -> str | None:
    encoding = connection.info.parameter_status("server_encoding")
    if encoding in ("UTF8", "SQL_ASCII"):  # the latter stores whatever bytes it is given
        return None
    return (
        f"The PostgreSQL database has the encoding {encoding}, which cannot hold all text; "
        "use one that was created with ENCODING 'UTF8'."
    )
