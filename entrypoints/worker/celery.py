"""Running the executions that Celery's messages name."""

import os
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any

from oncegate.domain.errors import Misconfigured
from oncegate.entrypoints.bootstrap import Core, extra
from oncegate.entrypoints.worker.attempt import Attempt
from oncegate.entrypoints.worker.executor import Executor, lanes_of
from oncegate.entrypoints.worker.threads import spawn
from oncegate.usecases import attempts

Functions = Mapping[str, Callable[..., object]]


class Summoned(Executor):
    """An executor that looks for no work: it is told which execution to claim."""

    seeks = False

    def __init__(self, core: Core, functions: Functions) -> None:
        super().__init__(core, functions)
        self._settled = threading.Condition()

    def execute(self, execution_id: str) -> None:
        """Return when its attempt is over, or at once if it is not there for the taking."""
        if self._draining:
            return
        core, asked = self._core, time.monotonic()
        lanes = lanes_of(core, self._functions)
        try:
            briefing = core.store.write(
                attempts.claim, self._name, core.policy, execution_id, lanes
            )
        except Exception as error:  # the row is still due, so its id will come again
            core.log.failure("claim", error)
            return
        for claimed in briefing.claimed:
            attempt = Attempt(claimed, self._runner)
            with self._settled:
                self._begin(attempt, briefing, asked)
                self._wake.set()
                while attempt in self._attempts and not self._stopped:
                    self._settled.wait(1)

    def _settle(
        self, attempt: Attempt, news: attempts.News, briefing: attempts.Briefing, at: float
    ) -> None:
        with self._settled:
            super()._settle(attempt, news, briefing, at)
            self._settled.notify_all()


class CeleryWorker:
    """What `oncegate worker` runs jobs with."""

    def __init__(self, core: Core, functions: Functions) -> None:
        from oncegate.adapters.celery.consumer import Consumer

        self._drain = core.settings.drain.total_seconds()
        self._executor = Summoned(core, functions)
        self._consumer = Consumer(
            core.broker_url,
            self._executor.execute,
            lanes_of(core, functions),
            core.settings.concurrency,
            lambda source: core.log.warning("celery", source=source),
        )

    def start(self) -> None:
        self._executor.start()
        self._thread = spawn("celery", self._consumer.consume)

    def stop(self) -> None:
        # Celery first, which hands back the messages that it holds, and waits for what runs.
        self._consumer.stop()
        self._thread.join(self._drain)
        self._executor.stop(drain=0)


def attach(app: Any, core: Core, ready: Callable[[], Core], functions: Functions) -> None:
    """Have a host's Celery workers run executions. Each of their processes gets an executor."""
    if core.settings.engine != "celery":
        raise Misconfigured("Celery workers get no work unless the setting 'engine' is 'celery'.")
    with extra("celery", "The Celery engine"):
        from oncegate.adapters.celery.consumer import enlist

    executors: dict[int, Summoned] = {}
    starting = threading.Lock()

    def execute(execution_id: str) -> None:
        with starting:
            if (pid := os.getpid()) not in executors:
                executors[pid] = Summoned(ready(), functions)
                executors[pid].start()
        executors[pid].execute(execution_id)

    enlist(app, execute, lambda: lanes_of(ready(), functions))
