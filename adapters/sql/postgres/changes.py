"""How the nodes that share a PostgreSQL database tell each other what their commits announced.

A notification's payload is its sender's name and then topic codes, with spaces between them.
"""

import itertools
import secrets
import time
from collections.abc import Callable, Collection
from contextlib import closing, suppress

import psycopg

from oncegate.adapters.sql.postgres.connections import Address, DbConnection
from oncegate.adapters.sql.subscribers import Subscribers, codes
from oncegate.domain.errors import Unavailable

CHANNEL = "oncegate"
CODES_IN_A_PAYLOAD = 700
"""A payload must be shorter than 8,000 bytes, and a code takes up to eleven."""
TURNS_BETWEEN_CHECKS = 20


class Changes:
    def __init__(self, address: Address) -> None:
        self.subscribers = Subscribers(self._watch)
        self._address, self._name = address, secrets.token_hex(8)
        # A notification reaches the whole database, in which each schema may hold a gate.
        schema = address.get("schema")
        self._channel = CHANNEL if schema in (None, "public") else f"{CHANNEL}_in_{schema}"

    def publish(self, connection: DbConnection, topics: Collection[str]) -> None:
        """Notify all nodes of *topics*. Call this after the commit.

        Inside the transaction, NOTIFY would hold a server-wide lock during the disk's flush, so
        commits could no longer share a flush.
        """
        if not (announced := list(codes(topics))):
            return
        self.subscribers.notify(announced)
        with suppress(psycopg.Error):  # the commit stands even if no one can be told
            for start in range(0, len(announced), CODES_IN_A_PAYLOAD):
                words = self._name, *map(str, announced[start : start + CODES_IN_A_PAYLOAD])
                connection.execute("SELECT pg_notify(%s, %s)", (self._channel, " ".join(words)))

    def _watch(self, wanted: Callable[[], bool]) -> None:
        while wanted():
            try:
                with closing(DbConnection.to(self._address)) as connection:
                    connection.execute(f"LISTEN {self._channel}")
                    self.subscribers.notify(None)  # something may have happened before this
                    self._listen(connection, wanted)
            except (psycopg.Error, Unavailable):
                time.sleep(0.25)

    def _listen(self, connection: DbConnection, wanted: Callable[[], bool]) -> None:
        """Pass notifications on until the server is demoted. A hung server raises `Silence`."""
        for turn in itertools.count(1):
            if not wanted():
                return
            for notification in connection.notifies(timeout=0.1):
                self._hear(notification.payload)
            if turn % TURNS_BETWEEN_CHECKS == 0:
                [(read_only,)] = connection.execute("SHOW transaction_read_only")
                if read_only == "on":
                    return

    def _hear(self, payload: str) -> None:
        sender, *words = payload.split(" ")
        if sender != self._name:
            readable = words and all(word.isdecimal() and len(word) <= 10 for word in words)
            self.subscribers.notify([int(word) for word in words] if readable else None)
