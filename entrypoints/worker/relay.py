"""Under the Celery engine: sending the ids of due executions, in place of running them."""

import threading
import time

from oncegate.entrypoints.runtime import Runtime
from oncegate.entrypoints.worker.threads import spawn
from oncegate.ports import topics
from oncegate.usecases.workers import relaying

BUSY, IDLE, AFTER_FAILURE = 0.02, 0.5, 1.0


class Relay:
    def __init__(self, runtime: Runtime) -> None:
        from oncegate.entrypoints.bootstrap.celery import dispatcher

        self._runtime = runtime
        self._dispatcher = dispatcher(runtime.settings)
        self._wake, self._stopping = threading.Event(), threading.Event()
        self._lanes: set[str] = set()
        self._next_survey = 0.0

    def start(self) -> None:
        self._thread = spawn("relay", self._run)

    def stop(self) -> None:
        self._stopping.set()
        self._wake.set()
        self._thread.join(2)  # what is cut off is sent again

    def _run(self) -> None:
        unsubscribe = self._runtime.store.subscribe(self._wake.set, topics.WORK)
        while not self._stopping.wait(BUSY):
            self._wake.clear()
            try:
                if not self._turn():
                    self._wake.wait(IDLE)
            except Exception as error:
                self._runtime.log.failure("relay", error)
                self._stopping.wait(AFTER_FAILURE)
        unsubscribe()
        self._dispatcher.close()

    def _turn(self) -> bool:
        """Say whether more may be waiting."""
        store, policy, started = self._runtime.store, self._runtime.policy, time.monotonic()
        if surveyed := started >= self._next_survey:
            self._lanes.update(store.read(relaying.lanes, policy))
            # It reads the whole backlog, so it gets a fifth of the time at most.
            self._next_survey = started + 5 * min(time.monotonic() - started, 1)
        self._lanes = {
            lane for lane in self._lanes if relaying.top_up(store, self._dispatcher, policy, lane)
        }
        return bool(self._lanes) or not surveyed
