"""The worker: it runs executions, and does the chores that keep them coming and ending."""

from collections.abc import Callable, Mapping
from typing import Self

from oncegate.entrypoints.bootstrap import Core
from oncegate.entrypoints.worker.celery import CeleryWorker
from oncegate.entrypoints.worker.chores import Chores
from oncegate.entrypoints.worker.executor import Executor
from oncegate.entrypoints.worker.relay import Relay


class Worker:
    """Any number of these may share a database. None leads."""

    def __init__(
        self, core: Core, functions: Mapping[str, Callable[..., object]], *, serving: bool = False
    ) -> None:
        """Under the Celery engine, one in a process that is *serving* leaves the runs to others."""
        self._parts: list[Chores | Executor | Relay | CeleryWorker] = [Chores(core)]
        if core.settings.engine == "embedded":
            self._parts.append(Executor(core, functions))
        else:
            self._parts.append(Relay(core))
            if not serving:
                self._parts.append(CeleryWorker(core, functions))

    def start(self) -> Self:
        for part in self._parts:
            part.start()
        return self

    def stop(self) -> None:
        """Claim nothing more, and give what runs the `drain` setting's time to end."""
        for part in reversed(self._parts):
            part.stop()
