"""Telling the other nodes that this worker is alive, and what it can run."""

from contextlib import suppress
from importlib.metadata import version

from oncegate.domain.errors import Unavailable
from oncegate.domain.workers.workers import REPORT_EVERY
from oncegate.entrypoints.runtime import Runtime
from oncegate.entrypoints.worker.identity import claimant_of
from oncegate.entrypoints.worker.service import Service
from oncegate.usecases.workers import workers


class Presence(Service):
    name = "presence"

    def __init__(self, runtime: Runtime, holder: str) -> None:
        """*holder* is the name under which the worker holds its attempts."""
        super().__init__(runtime)
        self._holder, self._version = holder, version("oncegate")

    def step(self) -> float:
        runtime = self._runtime
        claimant = claimant_of(runtime, self._holder)
        runtime.store.write(workers.report, claimant, self._version, runtime.settings.concurrency)
        return REPORT_EVERY.total_seconds()

    def stop(self) -> None:
        super().stop()
        with suppress(Unavailable):  # Then it falls silent, and is forgotten a little later.
            self._runtime.store.write(workers.leave, self._holder)
