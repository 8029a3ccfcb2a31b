"""Deleting what is older than the retention settings allow."""

import time

from oncegate.entrypoints.worker.service import Service
from oncegate.usecases.upkeep import retention

PURGE_EVERY = 30.0


class Retention(Service):
    name = "purge"

    def step(self) -> float:
        runtime, started = self._runtime, time.monotonic()
        deleted = retention.purge(runtime.store, runtime.blobs, runtime.policy)
        # Pausing for as long as a batch took leaves at least half of the time to other work.
        return time.monotonic() - started if deleted else PURGE_EVERY
