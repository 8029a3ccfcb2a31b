"""Keeping the leases of the idempotent handlers that are running."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from oncegate.entrypoints.runtime import Runtime
from oncegate.usecases.access import host_replies
from oncegate.usecases.access.host_replies import KeyLease

RENEW = 0.25
"""The share of a lease after which it is renewed."""


class Heartbeat:
    """On a thread, because a handler that blocks its event loop is still alive."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self._leases: set[KeyLease] = set()
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None

    @contextmanager
    def keeping(self, lease: KeyLease) -> Iterator[None]:
        with self._changed:
            if self._thread is None or not self._thread.is_alive():  # none survives a fork
                self._leases.clear()
                self._thread = threading.Thread(
                    target=self._beat, name="oncegate-heartbeat", daemon=True
                )
                self._thread.start()
            self._leases.add(lease)
        try:
            yield
        finally:
            with self._changed:
                self._leases.discard(lease)
                if not self._leases:
                    self._changed.notify()

    def _beat(self) -> None:
        runtime = self.runtime
        while leases := self._due(runtime.policy.lease.total_seconds() * RENEW):
            try:
                runtime.store.write(host_replies.renew, runtime.policy, leases)
            except Exception as error:
                runtime.log.failure("heartbeat", error)

    def _due(self, seconds: float) -> list[KeyLease]:
        with self._changed:
            if self._changed.wait_for(lambda: not self._leases, seconds):
                self._thread = None
            return list(self._leases)
