"""Connections to PostgreSQL with a time limit on every wait, and errors that quote no data."""

import logging
import time
from typing import Any, Self, TypeVar
from urllib.parse import parse_qsl

import psycopg
from psycopg.abc import PQGen
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import Conninfo, TransactionStatus
from psycopg.rows import TupleRow
from psycopg.sql import SQL, Identifier
from psycopg_pool import ConnectionPool

from oncegate.domain.errors import Misconfigured, Unavailable

T = TypeVar("T")
Address = dict[str, Any]

PATIENCE = 4
"""Seconds to wait for a connection, a thread, a lock, or the answer to a trivial query."""
STATEMENT = 15

_NAME = "oncegate"
_DEFAULTS = {
    "application_name": _NAME,
    "connect_timeout": PATIENCE,
    # A connection to a standby would outlast a failover, and might not see a revocation.
    "target_session_attrs": "read-write",
    "keepalives_idle": 10,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": STATEMENT * 1000,
}
# A node that freezes must lose its locks, and an acknowledged write must be on disk. Busy queries
# each have an index that gives their order, but until a table has been analysed the planner would
# rather scan and sort a whole backlog. JIT is off because a discouraged plan's cost would start it.
_SESSION = f"""
    SET lock_timeout = '{PATIENCE}s';
    SET statement_timeout = '{STATEMENT}s';
    SET idle_in_transaction_session_timeout = '{STATEMENT}s';
    SET enable_seqscan = off; SET enable_bitmapscan = off;
    SET enable_sort = off; SET enable_incremental_sort = off; SET jit = off;
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'
"""
# The messages of these errors name tables, schemas and commands, but no value.
_ABOUT_THE_SETUP = (
    psycopg.errors.InsufficientPrivilege,
    psycopg.errors.InvalidSchemaName,
    psycopg.errors.DuplicateTable,
    psycopg.errors.ReadOnlySqlTransaction,
)


class Silence(psycopg.OperationalError):
    """The server did not answer in time."""


class DbConnection(psycopg.Connection[TupleRow]):
    """A connection that gives up after *patience* seconds without an answer.

    A hung server enforces no timeout, and its kernel still answers keepalives.
    """

    patience: float | None = PATIENCE

    def wait(self, gen: PQGen[T], *args: Any, **kwargs: Any) -> T:
        if self.patience is None:
            return super().wait(gen, *args, **kwargs)
        try:
            return super().wait(_within(self.patience, gen), *args, **kwargs)
        except Silence:
            self.close()
            raise

    @property
    def in_transaction(self) -> bool:
        return self.pgconn.transaction_status not in (
            TransactionStatus.IDLE,
            TransactionStatus.UNKNOWN,
        )

    @classmethod
    def connect(cls, conninfo: str = "", *, schema: str | None = None, **kwargs: Any) -> Self:  # type: ignore[override]
        """A pooler would refuse the schema as a startup option, so it is set afterwards."""
        connection = super().connect(conninfo, **kwargs)
        if schema is not None:
            connection.execute(SQL("SET search_path = {}").format(Identifier(schema)))
        return connection

    @classmethod
    def to(cls, address: Address) -> Self:
        """Connect outside the pools. libpq's reason names the host and user, but no password."""
        try:
            return cls.connect(**address)
        except psycopg.Error as error:
            reason = str(error).partition("\n")[0].rpartition("failed: ")[2].removeprefix("FATAL:")
        raise Unavailable(f"Cannot connect to PostgreSQL: {reason.strip().rstrip('.')}.")


def _within(seconds: float, operation: PQGen[T]) -> PQGen[T]:
    """Give *operation* a deadline. psycopg resumes it ten times a second even without input."""
    deadline = time.monotonic() + seconds
    try:
        wanted = next(operation)
        while True:
            ready = yield wanted
            if not ready and time.monotonic() > deadline:
                raise Silence
            wanted = operation.send(ready)
    except StopIteration as done:
        result: T = done.value
        return result


def parse(url: str) -> Address:
    try:
        given = conninfo_to_dict(f"postgresql://{url.partition('://')[2]}")
    except (psycopg.Error, ValueError):  # its text quotes the URL
        given = None
    if given is None and (name := _unknown_parameter(url)):
        raise Misconfigured(
            f"The PostgreSQL URL has the parameter {name!r}, which libpq does not know; remove it."
        )
    # A bare @ or / in a password moves a piece of it to where errors would show it.
    if given is None or any("@" in str(given.get(part)) for part in ("host", "port", "dbname")):
        raise Misconfigured(
            "The PostgreSQL URL must read postgresql://user:password@host:port/database, with any "
            "@, / or % in the password percent-encoded."
        )
    return {**_DEFAULTS, **given, "client_encoding": "utf8", "autocommit": True}


def _unknown_parameter(url: str) -> str | None:
    """Name a parameter that libpq does not know, such as Prisma's `pgbouncer`.

    If an @ follows the ?, the text may be part of a password, so nothing is named.
    """
    query = url.partition("?")[2]
    known = {option.keyword.decode() for option in Conninfo.get_defaults()}
    names = [] if "@" in query else [name for name, _ in parse_qsl(query, keep_blank_values=True)]
    return next((name for name in names if name not in known and name.isidentifier()), None)


def pool(address: Address, size: int) -> ConnectionPool[DbConnection]:
    return ConnectionPool(
        connection_class=DbConnection,
        kwargs=address,
        configure=_configure,
        name=_NAME,
        min_size=0,
        max_size=size,
        max_idle=60,
        timeout=PATIENCE,
        # Stop reconnecting early, or the pool's back-off would outlast the outage.
        reconnect_timeout=PATIENCE,
        num_workers=1,
        open=True,
    )


def has_lost_primary(error: psycopg.Error, connection: DbConnection) -> bool:
    """Whether the server is gone, hung or demoted, so that the whole pool must reconnect."""
    return connection.closed or isinstance(error, psycopg.errors.ReadOnlySqlTransaction)


def unavailable(error: BaseException) -> Unavailable:
    """Translate a driver's error. Most messages are left out, as they may quote a row's values."""
    if isinstance(error, _ABOUT_THE_SETUP):
        return Unavailable(f"The database refused: {error.diag.message_primary}.")
    if isinstance(error, Silence):
        return Unavailable("The database does not answer.")
    return Unavailable(f"The database failed: {type(error).__name__}.")


def _configure(connection: DbConnection) -> None:
    connection.execute(_SESSION)


def _is_about_another_pool(record: logging.LogRecord) -> bool:
    """Drop log records about our pools, which raise `Unavailable`, and keep those of a host's."""
    return not any(isinstance(arg, DbConnection) or arg == _NAME for arg in record.args or ())


logging.getLogger("psycopg.pool").addFilter(_is_about_another_pool)
