"""The worker: it runs executions, and does the chores that keep them coming and ending."""

from collections.abc import Callable, Mapping
from typing import Self

from oncegate.entrypoints.bootstrap import Core
from oncegate.entrypoints.worker.chores import Chores
from oncegate.entrypoints.worker.executor import Executor


class Worker:
    """Any number of these may share a database. None leads."""

    def __init__(self, core: Core, functions: Mapping[str, Callable[..., object]]) -> None:
        self._chores = Chores(core)
        self._executor = Executor(core, functions)

    def start(self) -> Self:
        self._chores.start()
        self._executor.start()
        return self

    def stop(self) -> None:
        """Claim nothing more, and give what runs the `drain` setting's time to end."""
        self._executor.stop()
        self._chores.stop()
