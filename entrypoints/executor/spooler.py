"""Keeping an executor's spool up to date with the attempts that outlive the gate."""

import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from oncegate.entrypoints.executor.attempt import Attempt
from oncegate.entrypoints.executor.threads import spawn
from oncegate.ports.spool import Key, Spool
from oncegate.ports.telemetry import Log

KEEP_AFTER = 0.2
"""Seconds for which an outcome may go unacknowledged before it is written to disk."""


class Spooler:
    """The spool is only a copy: a living executor goes on reporting from memory."""

    def __init__(self, spool: Spool, log: Log) -> None:
        self._spool, self._log = spool, log
        self._lock, self._disk = threading.Lock(), threading.Lock()
        self._running: set[Key] = set()
        self._finished_at: dict[Key, float] = {}
        self._keeping: set[Key] = set()
        self._kept: set[Key] = set()
        self._used = False

    def add(self, attempt: Attempt) -> None:
        with self._lock, self._logging():
            self._used = True
            self._running.add(attempt.key)
            self._spool.note_running(self._running)

    def tick(self, attempt: Attempt) -> None:
        """Keep an outcome that the source has not taken. This never waits for the disk."""
        key, now = attempt.key, time.monotonic()
        with self._lock:
            if key not in self._running or key in self._keeping or not attempt.state.result:
                return
            if now - self._finished_at.setdefault(key, now) >= KEEP_AFTER:
                spawn("spool", self._keep, attempt)
                self._keeping.add(key)

    def remove(self, key: Key) -> None:
        with self._lock:
            self._running.discard(key)
            self._finished_at.pop(key, None)
            if key not in self._keeping:
                return
            self._keeping.remove(key)
        with self._disk, self._logging():
            self._kept.discard(key)
            self._spool.discard(key)

    def has_all_of(self, attempt: Attempt) -> bool:
        """Whether nothing of the attempt would be lost if this process ended now."""
        outcome = attempt.state.result
        return attempt.key in self._kept and not (outcome and outcome.whole_result)

    def close(self, attempts: Iterable[Attempt]) -> None:
        """Leave the *attempts* that the source has not taken to the next process."""
        for attempt in attempts:
            if attempt.state.result:
                self._keep(attempt)
        with self._lock, self._logging():
            if self._used:
                self._spool.note_running(self._running)
            self._used, self._running = False, set()
        self._spool.close()

    def _keep(self, attempt: Attempt) -> None:
        with self._disk, self._logging():
            if attempt.key in self._running and attempt.key not in self._kept:
                self._spool.keep(attempt.key, attempt.last_reports())
                self._kept.add(attempt.key)

    @contextmanager
    def _logging(self) -> Iterator[None]:
        """A command must still run on a full disk: it may be the one that frees space."""
        try:
            yield
        except OSError as error:
            self._log.warning("spool_failed", cause=error.strerror)
