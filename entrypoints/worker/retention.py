"""Deleting what is older than the retention settings allow."""

from oncegate.entrypoints.worker.service import Service
from oncegate.usecases import retention

PURGE_EVERY = 30.0


class Retention(Service):
    name = "purge"

    def step(self) -> float:
        runtime = self._runtime
        deleted = retention.purge(runtime.store, runtime.blobs, runtime.policy)
        return 0.01 if deleted else PURGE_EVERY
