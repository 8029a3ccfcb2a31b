"""Connections to PostgreSQL that never wait without end, and errors that hold no value."""

import logging
from typing import Any, Self, TypeVar

import psycopg
from psycopg.abc import PQGen
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus
from psycopg.rows import TupleRow
from psycopg_pool import ConnectionPool

from oncegate.domain.errors import Misconfigured, Unavailable

T = TypeVar("T")
Address = dict[str, Any]

PATIENCE = 4
"""Seconds for a connection, a place in line, a lock, or the answer to a trivial question."""
STATEMENT = 15

_NAME = "oncegate"
_DEFAULTS = {
    "application_name": _NAME,
    "connect_timeout": PATIENCE,
    "keepalives_idle": 10,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": STATEMENT * 1000,
}
# A node that freezes must lose its locks, and an acknowledged write must be on disk.
_SESSION = f"""
    SET lock_timeout = '{PATIENCE}s';
    SET statement_timeout = '{STATEMENT}s';
    SET idle_in_transaction_session_timeout = '{STATEMENT}s';
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'
"""


class Silence(psycopg.OperationalError):
    """The server did not answer in time."""


class DbConnection(psycopg.Connection[TupleRow]):
    """A hung server enforces no timeout, and its kernel still answers keepalives: so we count."""

    patience: float | None = PATIENCE

    def wait(self, gen: PQGen[T], interval: float = 0.1, timeout: float | None = None) -> T:
        if timeout is not None:
            return super().wait(gen, interval, timeout)
        try:
            return super().wait(gen, interval, self.patience)
        except psycopg.errors._WaitTimeout:
            self.close()
            raise Silence from None

    @property
    def in_transaction(self) -> bool:
        return self.pgconn.transaction_status not in (
            TransactionStatus.IDLE,
            TransactionStatus.UNKNOWN,
        )

    @classmethod
    def to(cls, address: Address) -> Self:
        """One outside the pools. libpq's reason names host, user and database, but no password."""
        try:
            return cls.connect(**address)
        except psycopg.Error as error:
            reason = str(error).partition("\n")[0].rpartition("failed: ")[2].removeprefix("FATAL:")
        raise Unavailable(f"Cannot connect to PostgreSQL: {reason.strip().rstrip('.')}.")


def parse(url: str) -> Address:
    try:
        given = conninfo_to_dict(f"postgresql://{url.partition('://')[2]}")
    except (psycopg.Error, ValueError):  # its text quotes the URL
        given = None
    # A bare @ or / in a password moves a piece of it to where errors would show it.
    if given is None or any("@" in str(given.get(part)) for part in ("host", "port", "dbname")):
        raise Misconfigured(
            "The PostgreSQL URL must read postgresql://user:password@host:port/database, with any "
            "@, / or % in the password percent-encoded."
        )
    return {**_DEFAULTS, **given, "client_encoding": "utf8", "autocommit": True}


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
        # Soon given up, so that no long back-off outlasts an outage. The next call starts anew.
        reconnect_timeout=PATIENCE,
        num_workers=1,
        open=True,
    )


def unavailable(error: BaseException) -> Unavailable:
    """By its kind alone: PostgreSQL's messages quote the values of the row."""
    if isinstance(error, Silence):
        return Unavailable("The database does not answer.")
    return Unavailable(f"The database failed: {type(error).__name__}.")


def _configure(connection: DbConnection) -> None:
    connection.execute(_SESSION)


def _is_anothers(record: logging.LogRecord) -> bool:
    """Our pools' troubles are told as `Unavailable`. A host's own pools keep their log."""
    return not any(isinstance(arg, DbConnection) or arg == _NAME for arg in record.args or ())


logging.getLogger("psycopg.pool").addFilter(_is_anothers)
