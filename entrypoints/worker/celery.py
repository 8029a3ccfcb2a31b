"""The Celery engine: sending the ids of ready executions, and running those that messages name."""

import os
import threading
import time
from typing import Any

from oncegate.domain.errors import Misconfigured
from oncegate.domain.jobs.placement import broker_lane
from oncegate.entrypoints.housekeeping.service import STOP_SECONDS, Service
from oncegate.entrypoints.runtime import Runtime
from oncegate.entrypoints.store_source import StoreSource
from oncegate.ports import topics
from oncegate.usecases.workers import attempts, relaying

BUSY, IDLE = 0.02, 0.5


class Relay(Service):
    """Keeps the broker's queues filled with the ids of ready executions."""

    name = "relay"
    wakes_on = (topics.WORK,)

    def __init__(self, runtime: Runtime) -> None:
        from oncegate.entrypoints.bootstrap.celery import dispatcher

        super().__init__(runtime)
        self._broker = dispatcher(runtime.settings)
        self._lanes, self._next_survey = set[str](), 0.0

    def step(self) -> float:
        store, policy, started = self._runtime.store, self._runtime.policy, time.monotonic()
        if surveyed := started >= self._next_survey:
            self._lanes.update(store.read(relaying.lanes, policy))
            # A survey reads the whole backlog, so it may take a fifth of the time at most.
            self._next_survey = started + 5 * min(time.monotonic() - started, 1)
        self._lanes = {
            lane for lane in self._lanes if relaying.top_up(store, self._broker, policy, lane)
        }
        self.rest(BUSY)
        return 0 if self._lanes or not surveyed else IDLE

    def stop(self, patience: float = STOP_SECONDS) -> None:
        super().stop(patience)
        self._broker.close()


class Messages:
    """Claims and runs the executions that the broker's messages name."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._source = runtime, StoreSource(runtime, claims=False)
        self.executor = self._source.executor()

    def execute(self, execution_id: str) -> None:
        """Return when the attempt is over or stuck, or at once if it cannot be claimed."""
        runtime, source, asked_at = self._runtime, self._source, time.monotonic()
        if self.executor.draining:
            return
        try:
            result = runtime.store.write(
                attempts.claim, source.claimant(), runtime.policy, execution_id, source.turns
            )
        except Exception as error:  # The execution is still ready, so its id will be sent again.
            runtime.log.failure("claim", error)
            return
        source.turns = result.turns
        for work in result.assignments:
            self.executor.perform(work, asked_at)


class CeleryWorker(Service):
    """The Celery consumer that `oncegate worker` starts."""

    name = "celery"

    def __init__(self, runtime: Runtime) -> None:
        from oncegate.entrypoints.bootstrap.celery import Consumer, broker_url

        super().__init__(runtime)
        self._messages = Messages(runtime)
        self._consumer = Consumer(
            broker_url(runtime.settings),
            self._messages.execute,
            _lanes(runtime),
            runtime.settings.concurrency,
            lambda source: runtime.log.warning("celery", source=source),
        )

    def start(self) -> None:
        self._messages.executor.start()
        super().start()

    def step(self) -> float:
        self._consumer.consume()
        return threading.TIMEOUT_MAX

    def stop(self, patience: float = STOP_SECONDS) -> None:
        # Celery stops first: it hands back its unstarted messages, and waits for the running ones.
        self._consumer.stop()
        super().stop(patience)
        self._messages.executor.stop(drain=0)


def attach(app: Any, runtime: Runtime) -> None:
    """Have a host's Celery workers run executions. Each of their processes gets an executor."""
    if runtime.settings.engine != "celery":
        raise Misconfigured("Celery workers get no work unless the setting 'engine' is 'celery'.")
    from oncegate.entrypoints.bootstrap.celery import enlist

    by_process: dict[int, Messages] = {}
    starting = threading.Lock()

    def execute(execution_id: str) -> None:
        with starting:
            if (pid := os.getpid()) not in by_process:
                by_process[pid] = Messages(runtime.ready())
                by_process[pid].executor.start()
        by_process[pid].execute(execution_id)

    enlist(app, execute, lambda: _lanes(runtime.ready()))


def _lanes(runtime: Runtime) -> frozenset[str]:
    """The broker queues that this process listens to."""
    tenant = runtime.local_caller.tenant
    return frozenset(broker_lane(tenant, each) for each in (None, *runtime.decorated.functions))
