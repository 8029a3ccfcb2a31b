"""What a SQL store offers beyond the port: the ways in for maintenance."""

from contextlib import AbstractContextManager
from typing import Protocol

from sqlalchemy import Connection

from oncegate.ports.store import Store


class Database(Store, Protocol):
    def create(self) -> None:
        """Make the empty database, where that is ours to do and it is missing."""

    def snapshot(self) -> AbstractContextManager[Connection]:
        """One unchanging view, for reading."""

    def exclusive(self) -> AbstractContextManager[Connection]:
        """One transaction, which no other maintenance runs beside."""
