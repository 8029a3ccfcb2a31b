"""Group commit: one thread runs the waiting bodies, commits once, and only then answers."""

import threading
from collections import deque
from contextlib import suppress
from itertools import groupby

from oncegate.adapters.sql.batching import PendingCall, answer_from_thread
from oncegate.adapters.sql.sqlite.changes import Changes
from oncegate.adapters.sql.sqlite.connections import (
    ConnectionPool,
    WriteConnection,
    unavailable,
)
from oncegate.adapters.sql.sqlite.disk import Disk
from oncegate.adapters.sql.subscribers import codes
from oncegate.domain.errors import Unavailable
from oncegate.ports.store import (
    Clock,
    DiskFull,
    batchable,
    revocation,
    urgent,
    uses_reserve,
)

BATCH = 128
BACKLOG = 4096
LINGER = 0.25
"""Seconds for which writes that no one waits for are gathered, so that they share a commit."""


class Writer:
    def __init__(
        self, pool: ConnectionPool[WriteConnection], clock: Clock, changes: Changes, disk: Disk
    ) -> None:
        self._pool, self._clock, self._changes, self._disk = pool, clock, changes, disk
        self.failing = False
        """Whether a commit has failed, and no later commit has written a row."""
        # Two queues, so that a flood of triggers can neither delay nor crowd out a revocation.
        self._urgent: deque[PendingCall] = deque()
        self._usual: deque[PendingCall] = deque()
        self._arrival = threading.Condition(threading.Lock())
        self._thread: threading.Thread | None = None
        self._closing = self._awaited = False

    def submit(self, writes: list[PendingCall]) -> None:
        if threading.current_thread() is self._thread:
            raise RuntimeError("A write inside a write would wait for itself.")
        with self._arrival:
            was_idle = not (self._urgent or self._usual)
            for write in writes:
                queue = self._urgent if urgent.is_on(write.body) else self._usual
                if len(queue) < BACKLOG and self._started():
                    queue.append(write)
                    self._awaited |= write.future is not None
                else:
                    write.error = Unavailable("Too many writes are waiting.")
                    write.answer()
            if was_idle or self._in_a_hurry():
                self._arrival.notify()

    def close(self) -> None:
        """Finish the queued writes. A later write starts the thread again."""
        with self._arrival:
            thread, self._closing = self._thread, self._thread is not None
            self._arrival.notify()
        if thread is not None:
            thread.join()

    def _started(self) -> bool:
        if self._thread is None:
            thread = threading.Thread(target=self._run, name="oncegate-writer", daemon=True)
            with suppress(RuntimeError):  # the process may have no more threads
                thread.start()
                self._thread = thread
        return self._thread is not None

    def _run(self) -> None:
        while batch := self._next_batch():
            announced = self._try(batch)
            for revoking in True, False:
                while (blocked := _without_room(batch, revoking)) and self._disk.make_room(
                    revoking
                ):
                    announced |= self._try(blocked)
            answer_from_thread(batch)
            if announced:
                self._changes.subscribers.notify(announced)
            if not self.failing:
                self._disk.tidy()

    def _try(self, batch: list[PendingCall]) -> set[int]:
        """Commit the batch, or fail all of its writes. Return the codes of the announced topics."""
        try:
            return self._commit(batch)
        except BaseException as error:
            self.failing = True
            # Refusals and replays fail too, since they may have read a row that was rolled back.
            for write in batch:
                write.error = error if isinstance(error, Unavailable) else unavailable(error)
            return set()

    def _next_batch(self) -> list[PendingCall]:
        with self._arrival:
            self._arrival.wait_for(lambda: self._urgent or self._usual or self._closing)
            self._arrival.wait_for(self._in_a_hurry, LINGER)
            batch = [
                queue.popleft()
                for queue in (self._urgent, self._usual)
                for _ in range(min(len(queue), BATCH))
            ]
            self._awaited = bool(self._usual)
            if not batch:
                self._thread, self._closing = None, False
            return batch

    def _in_a_hurry(self) -> bool:
        return self._awaited or self._closing or bool(self._urgent)

    def _commit(self, batch: list[PendingCall]) -> set[int]:
        connection = self._pool.take()
        rows_before = connection.raw.total_changes
        try:
            with connection.lock:
                try:
                    connection.tx.db.announced.clear()
                    connection.tx.budget.renew()
                    connection.raw.execute("BEGIN IMMEDIATE")
                    self._apply_all(connection, batch)
                    connection.raw.execute("COMMIT")
                finally:
                    connection.raw.rollback()
                if announced := codes(connection.tx.db.announced):
                    self._changes.publish(connection.change_log, announced)
            if connection.raw.total_changes != rows_before:
                self.failing = False
            return announced
        finally:
            self._pool.give(connection)

    def _apply_all(self, connection: WriteConnection, batch: list[PendingCall]) -> None:
        """A savepoint copies each page that is changed under it, so batchable writes share one."""
        for may_share, group in groupby(batch, lambda write: batchable.is_on(write.body)):
            writes = list(group)
            if not (may_share and len(writes) > 1 and self._apply(connection, writes)):
                for write in writes:
                    self._apply(connection, [write])

    def _apply(self, connection: WriteConnection, writes: list[PendingCall]) -> bool:
        """Run *writes* in one savepoint. Undo all and return False if one fails after a change."""
        raw, kept = connection.raw, True
        raw.execute("SAVEPOINT body")
        for write in writes:
            connection.tx.db.now, write.error, rows_before = self._clock(), None, raw.total_changes
            connection.run(write)
            if write.error is not None and not raw.in_transaction:
                raise write.error  # SQLite rolled everything back, as it may on a full disk.
            if write.error is not None and raw.total_changes != rows_before:
                raw.execute("ROLLBACK TO body")
                kept = False
                break
        raw.execute("RELEASE body")
        return kept


def _without_room(batch: list[PendingCall], revoking: bool) -> list[PendingCall]:
    """Return the writes that met a full disk and may use the reserve: revocations or the others."""
    failed = (call for call in batch if isinstance(call.error, DiskFull))
    return [
        c for c in failed if uses_reserve.is_on(c.body) and revocation.is_on(c.body) == revoking
    ]
