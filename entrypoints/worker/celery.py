"""Running the executions that Celery's messages name."""

import os
import threading
import time
from typing import Any

from oncegate.domain.errors import Misconfigured
from oncegate.entrypoints.runtime import Runtime
from oncegate.entrypoints.worker.attempt import Attempt
from oncegate.entrypoints.worker.executor import Executor
from oncegate.entrypoints.worker.identity import claimant_of, lanes_of
from oncegate.entrypoints.worker.service import AFTER_FAILURE
from oncegate.entrypoints.worker.threads import spawn
from oncegate.usecases.workers import attempts


class BrokerExecutor(Executor):
    """An executor that looks for no work: it is told which execution to claim."""

    seeks_work = False

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._settled = threading.Condition()

    def execute(self, execution_id: str) -> None:
        """Return when its attempt is over or stuck, or at once if it cannot be claimed."""
        if self._draining:
            return
        runtime, asked = self._runtime, time.monotonic()
        claimant = claimant_of(runtime, self._name)
        try:
            result = runtime.store.write(
                attempts.claim, claimant, runtime.policy, execution_id, self._turns
            )
            self._turns = result.turns
        except Exception as error:  # the row is still due, so its id will come again
            runtime.log.failure("claim", error)
            return
        for claimed in result.claimed:
            with self._settled:
                attempt = self._begin(claimed, result, asked)
                self._wake.set()
                while attempt in self._attempts and not (attempt.is_stuck or self._stopped):
                    self._settled.wait(1)

    def _after_update(
        self,
        attempt: Attempt,
        update: attempts.AttemptUpdate,
        result: attempts.CheckInResult,
        asked_at: float,
    ) -> None:
        with self._settled:
            super()._after_update(attempt, update, result, asked_at)
            self._settled.notify_all()


class CeleryWorker:
    """What `oncegate worker` runs jobs with."""

    def __init__(self, runtime: Runtime) -> None:
        from oncegate.entrypoints.bootstrap.celery import Consumer, broker_url

        self._drain = runtime.settings.drain.total_seconds()
        self._executor, self._log = BrokerExecutor(runtime), runtime.log
        self._consumer = Consumer(
            broker_url(runtime.settings),
            self._executor.execute,
            lanes_of(runtime),
            runtime.settings.concurrency,
            lambda source: runtime.log.warning("celery", source=source),
        )

    def start(self) -> None:
        self._executor.start()
        self._thread = spawn("celery", self._consume)

    def _consume(self) -> None:
        while True:
            try:
                return self._consumer.consume()
            except Exception as error:
                self._log.failure("celery", error)
                time.sleep(AFTER_FAILURE)

    def stop(self) -> None:
        # Celery stops first: it hands back the messages that it holds, and waits for what runs.
        self._consumer.stop()
        self._thread.join(self._drain)
        self._executor.stop(drain=0)


def attach(app: Any, runtime: Runtime) -> None:
    """Have a host's Celery workers run executions. Each of their processes gets an executor."""
    if runtime.settings.engine != "celery":
        raise Misconfigured("Celery workers get no work unless the setting 'engine' is 'celery'.")
    from oncegate.entrypoints.bootstrap.celery import enlist

    executors: dict[int, BrokerExecutor] = {}
    starting = threading.Lock()

    def execute(execution_id: str) -> None:
        with starting:
            if (pid := os.getpid()) not in executors:
                executors[pid] = BrokerExecutor(runtime.ready())
                executors[pid].start()
        executors[pid].execute(execution_id)

    enlist(app, execute, lambda: lanes_of(runtime.ready()))
