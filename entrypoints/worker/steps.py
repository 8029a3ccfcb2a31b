"""Moving on the workflows that a commit had to leave: to match a pattern, or to stay short."""

import threading

from oncegate.entrypoints.runtime import Runtime
from oncegate.entrypoints.worker.service import Service
from oncegate.ports import topics
from oncegate.usecases import workflows

IDLE = 2.0
"""The longest sleep, in case an announcement was lost."""
BUSY = 0.02
"""The shortest, so that a workflow which this node cannot move does not keep it spinning."""


class StepStarter(Service):
    name = "steps"

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._wake = threading.Event()

    def start(self) -> None:
        self._unsubscribe = self._runtime.store.subscribe(self._wake.set, topics.WORKFLOWS)
        super().start()

    def step(self) -> float:
        if self.resume_some():
            return BUSY
        self._wake.wait(IDLE)
        self._wake.clear()
        return 0

    def resume_some(self) -> bool:
        """Return whether there were any."""
        runtime = self._runtime
        deferred = runtime.store.read(workflows.deferred)
        for workflow_id in deferred:
            workflows.resume(runtime.store, runtime.patterns, workflow_id)
        return bool(deferred)

    def stop(self) -> None:
        self._unsubscribe()
        self._stopping.set()
        self._wake.set()
        super().stop()
