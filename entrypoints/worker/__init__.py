"""A worker that has the database: housekeeping, and an executor whose source is the store."""

from typing import Self

from oncegate.entrypoints.executor import Executor
from oncegate.entrypoints.housekeeping import SERVICES
from oncegate.entrypoints.housekeeping.service import Service
from oncegate.entrypoints.runtime import Runtime
from oncegate.entrypoints.store_source import StoreSource
from oncegate.entrypoints.worker.celery import CeleryWorker, Relay
from oncegate.entrypoints.worker.commands import Commands
from oncegate.entrypoints.worker.spare_slot import SpareSlot


class Worker:
    """Any number of workers may share a database, and none is the leader."""

    def __init__(self, runtime: Runtime, *, serving: bool = False) -> None:
        """Under the Celery engine, a worker in a *serving* process runs no jobs itself."""
        self._drain = runtime.ready().settings.drain.total_seconds()
        self._services: list[Service] = [service(runtime) for service in SERVICES]
        self._runtime, self._source = runtime, StoreSource(runtime)
        self._executor: Executor | CeleryWorker | None
        self._commands: Commands | None = None
        if runtime.settings.engine == "embedded":
            self._executor = self._source.executor()
            runtime.write_start = SpareSlot(runtime, self._source, self._executor).write_async
        else:
            self._services.append(Relay(runtime))
            self._executor = None if serving else CeleryWorker(runtime)

    def use_command_worker(self) -> None:
        """Run commands in a process that outlives this one. Call it before `start`."""
        if isinstance(executor := self._executor, Executor):
            try:
                self._commands = executor.delegate = Commands(self._runtime, self._source, executor)
            except OSError as error:
                self._runtime.log.warning("commands_end_with_gate", cause=error.strerror)

    def terminate_commands(self) -> None:
        if self._commands:
            self._commands.terminate()

    def start(self) -> Self:
        for service in self._services:
            service.start()
        if self._executor:
            self._executor.start()
        return self

    def stop(self, *, leave_commands: bool = False) -> None:
        """Claim no more, and give the running attempts the `drain` setting's time to end."""
        if self._commands:
            self._commands.drain(None if leave_commands else self._drain)
        if self._executor:
            self._executor.stop(self._drain)
        if self._commands:
            self._commands.close()
        for service in reversed(self._services):
            service.stop()
