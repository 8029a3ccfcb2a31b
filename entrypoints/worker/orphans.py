"""Collecting ended processes that the worker has inherited, as it does in a container."""

from oncegate.entrypoints.bootstrap.processes import orphan_reaper
from oncegate.entrypoints.runtime import Runtime
from oncegate.entrypoints.worker.service import Service

EVERY = 0.5
IDLE = 3600.0


class OrphanReaper(Service):
    name = "orphans"

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._reap = orphan_reaper()

    def step(self) -> float:
        if self._reap is None:
            return IDLE
        self._reap()
        return EVERY
