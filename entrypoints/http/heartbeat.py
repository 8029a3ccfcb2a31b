"""Keeping the leases of the idempotent handlers that are running."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from oncegate.entrypoints.bootstrap import Core
from oncegate.usecases import replies
from oncegate.usecases.replies import Turn

RENEW = 0.25
"""The share of a lease after which it is renewed."""


class Heartbeat:
    """On a thread, because a handler that blocks its event loop is still alive."""

    def __init__(self, core: Core) -> None:
        self.core = core
        self._turns: set[Turn] = set()
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None

    @contextmanager
    def keeping(self, turn: Turn) -> Iterator[None]:
        with self._changed:
            if self._thread is None or not self._thread.is_alive():  # none survives a fork
                self._turns.clear()
                self._thread = threading.Thread(
                    target=self._beat, name="oncegate-heartbeat", daemon=True
                )
                self._thread.start()
            self._turns.add(turn)
        try:
            yield
        finally:
            with self._changed:
                self._turns.discard(turn)
                if not self._turns:
                    self._changed.notify()

    def _beat(self) -> None:
        core = self.core
        while turns := self._due(core.policy.lease.total_seconds() * RENEW):
            try:
                core.store.write(replies.renew, core.policy, turns)
            except Exception as error:
                core.log.failure("heartbeat", error)

    def _due(self, seconds: float) -> list[Turn]:
        with self._changed:
            if self._changed.wait_for(lambda: not self._turns, seconds):
                self._thread = None
            return list(self._turns)
