"""The front of the library."""

import os
import sys
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar, Unpack, overload

from oncegate.entrypoints.arguments import explains_bad_arguments
from oncegate.entrypoints.bootstrap import definitions
from oncegate.entrypoints.library.basics import Basics
from oncegate.entrypoints.library.guarding import Guarding
from oncegate.entrypoints.library.lifespan import Lifespans
from oncegate.entrypoints.library.operations import Awaiting, Blocking
from oncegate.entrypoints.library.options import FunctionOptions, JobOptions, StepOptions
from oncegate.entrypoints.library.parts import Parts
from oncegate.entrypoints.library.testing import Sandbox, fresh_home, runtime_for, sandboxed
from oncegate.entrypoints.library.transport import Transport
from oncegate.entrypoints.runtime import Runtime, Setup
from oncegate.entrypoints.worker import celery

if TYPE_CHECKING:
    from starlette.types import ASGIApp

F = TypeVar("F", bound=Callable[..., object])
Home = str | os.PathLike[str] | None


class AsyncGate(Parts[Awaiting], Basics[Awaiting]):
    """`gate.aio`."""


@explains_bad_arguments
class Gate(Guarding, Parts[Blocking], Basics[Blocking]):
    """One home, seen as one tenant. Get one from `Gate.open` or `Gate.create`."""

    def __init__(self, runtime: Runtime, *, worker: bool = True) -> None:
        super().__init__(Transport(runtime), Blocking)
        self._runs_worker = worker
        self._lifespans = Lifespans(lambda: self._runtime)

    @classmethod
    def open(
        cls, home: Home = None, tenant: str = "default", worker: bool = True, **settings: object
    ) -> Self:
        """Open an existing home. With *worker*, `lifespan` also schedules and runs jobs."""
        return cls(Runtime(sandboxed(Setup(_home(home), tenant, settings))).open(), worker=worker)

    @classmethod
    def create(
        cls, home: Home = None, tenant: str = "default", worker: bool = True, **settings: object
    ) -> Self:
        """`open`, after making or upgrading the home as needed."""
        return cls(Runtime(sandboxed(Setup(_home(home), tenant, settings))).create(), worker=worker)

    @overload
    def job(self, name: F, /) -> F: ...
    @overload
    def job(
        self, name: str | None = None, **options: Unpack[FunctionOptions]
    ) -> Callable[[F], F]: ...
    def job(self, name: Any = None, **options: Any) -> Any:
        """Make a function a job, under its own name by default. Its signature gives the
        parameters, and *options* are a job file's.
        """

        def register(function: F) -> F:
            called = getattr(function, "__name__", "") if name is None or callable(name) else name
            definition = definitions.from_function(
                called, function, options, self._runtime.calendar
            )
            self._runtime.decorated.add(definition, {called: function})
            return function

        return register(name) if callable(name) else register

    def workflow(
        self,
        name: str,
        steps: Mapping[str, StepOptions],
        *,
        params: Mapping[str, Mapping[str, object]] | None = None,
        **options: Unpack[JobOptions],
    ) -> None:
        """Define a workflow. *steps*, *params* and *options* are written as in a job file.

        An inline step's `python` may be a function. Its paths are relative to the calling file.
        """
        folder = Path(sys._getframe(1).f_code.co_filename).absolute().parent
        written = {**options, "steps": steps, "params": params}
        defined = definitions.from_steps(name, written, folder, self._runtime.calendar)
        self._runtime.decorated.add(*defined)

    @cached_property
    def aio(self) -> AsyncGate:
        """The same methods as awaitables, as in `await gate.aio.tokens.list()`."""
        return AsyncGate(self._transport, Awaiting)

    @cached_property
    def app(self) -> "ASGIApp":
        """The doors and the console, to serve or to mount."""
        from oncegate.entrypoints.http.app import Application

        return Application(lambda: self._runtime, self.lifespan)

    @asynccontextmanager
    async def lifespan(self, app: object = None) -> AsyncIterator[None]:
        """Run the worker for as long as the application runs, and let it drain at the end."""
        async with self._lifespans.run(worker=self._runs_worker):
            yield

    @contextmanager
    def testing(
        self,
        folder: str | os.PathLike[str],
        *,
        now: datetime | str | None = None,
        **settings: object,
    ) -> Iterator[Sandbox]:
        """Swap in a fresh home in *folder*, and a clock that stands at *now*. No worker runs."""
        sandbox = Sandbox(fresh_home(Path(folder)), now, lambda: self._runtime.ready())
        runtime = runtime_for(sandbox, self._runtime, self._guards.scopes, settings)
        # Pause the workers, or a real job that uses the gate would run against the test's home.
        with self._lifespans.paused():
            real = self._runtime, self._runs_worker
            self._transport.runtime, self._runs_worker = runtime, False
            try:
                yield sandbox
            finally:
                self._transport.runtime, self._runs_worker = real
                runtime.close()

    def attach_celery(self, app: object) -> None:
        """Let the workers of your own Celery *app* run this gate's executions."""
        celery.attach(app, self._runtime)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def runtime_of(gate: Gate) -> Runtime:
    """For the commands, which may be handed an application's own `Gate`."""
    return gate._runtime


def _home(given: Home) -> Path:
    return Path(given or os.environ.get("ONCEGATE_HOME") or ".oncegate")
