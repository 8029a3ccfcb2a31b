"""What a SQL store offers beyond the `Store` port: whole connections, for maintenance."""

from contextlib import AbstractContextManager
from typing import Protocol

from sqlalchemy import Connection

from oncegate.ports.store import Store


class Database(Store, Protocol):
    def create(self) -> None:
        """Make an empty database if there is none, unless that is an administrator's task."""

    def snapshot(self) -> AbstractContextManager[Connection]:
        """A read-only transaction, which sees the database as of one moment."""

    def exclusive(self) -> AbstractContextManager[Connection]:
        """A transaction beside which no other maintenance runs."""
