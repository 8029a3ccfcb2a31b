"""The front of the library."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar, Unpack, overload

from oncegate.domain.errors import Conflict, Invalid, Misconfigured
from oncegate.domain.idempotency import Order, optional_key
from oncegate.domain.jobs import PYTHON_SOURCE, Definition
from oncegate.entrypoints import signatures
from oncegate.entrypoints.bootstrap import Core, Setup
from oncegate.entrypoints.library.audit import Audit
from oncegate.entrypoints.library.db import Db
from oncegate.entrypoints.library.devices import Devices
from oncegate.entrypoints.library.executions import Executions
from oncegate.entrypoints.library.guarding import Guarding
from oncegate.entrypoints.library.jobs import Jobs
from oncegate.entrypoints.library.keys import Keys
from oncegate.entrypoints.library.options import JobOptions
from oncegate.entrypoints.library.testing import Sandbox, core_for, fresh_home
from oncegate.entrypoints.library.tokens import Tokens
from oncegate.entrypoints.library.users import Users
from oncegate.entrypoints.views import ExecutionDetail, JobChange
from oncegate.entrypoints.worker import Worker, celery
from oncegate.usecases import jobs, triggers

if TYPE_CHECKING:
    from starlette.types import ASGIApp

    from oncegate.entrypoints.library.aio import AsyncGate

F = TypeVar("F", bound=Callable[..., object])
Home = str | os.PathLike[str] | None


class Gate(Guarding):
    """One home, seen as one tenant. Get one from `Gate.open` or `Gate.create`."""

    def __init__(self, core: Core, *, worker: bool = True) -> None:
        self._core = core
        self._runs_worker = worker
        self._workers: dict[object, Worker] = {}  # one for each lifespan that is running
        self._functions: dict[str, Callable[..., object]] = {}
        self._definitions: list[Definition] = []
        self._stored: tuple[Core, int] = core, 0
        self.jobs = Jobs(self._ready)
        self.executions = Executions(self._ready)
        self.tokens = Tokens(self._ready)
        self.users = Users(self._ready)
        self.devices = Devices(self._ready)
        self.audit = Audit(self._ready)
        self.keys = Keys(self._ready)
        self.db = Db(lambda: self._core)

    @classmethod
    def open(
        cls, home: Home = None, tenant: str = "default", worker: bool = True, **settings: object
    ) -> Self:
        """Open an existing home. With *worker*, `lifespan` also schedules and runs jobs."""
        return cls(Core(Setup(_home(home), tenant, settings)).open(), worker=worker)

    @classmethod
    def create(
        cls, home: Home = None, tenant: str = "default", worker: bool = True, **settings: object
    ) -> Self:
        """`open`, after making or upgrading the home as needed."""
        return cls(Core(Setup(_home(home), tenant, settings)).create(), worker=worker)

    @overload
    def job(self, name: F, /) -> F: ...
    @overload
    def job(self, name: str | None = None, **options: Unpack[JobOptions]) -> Callable[[F], F]: ...
    def job(self, name: Any = None, **options: Any) -> Any:
        """Make a function a job, under its own name by default. Its signature gives the
        parameters, and *options* are a job file's.
        """

        def register(function: F) -> F:
            called = getattr(function, "__name__", "") if name is None or callable(name) else name
            definition = signatures.definition(called, function, options, self._core.calendar)
            if called in self._functions:
                raise Conflict(f"The job {called!r} is already defined.")
            self._functions[called] = function
            self._definitions.append(definition)
            return function

        return register(name) if callable(name) else register

    def prune(self) -> list[JobChange]:
        """Remove the tenant's decorated jobs that this gate does not define.

        It is never automatic, because another application may be the one that does.
        """
        core = self._ready()
        changes = self._store_jobs(core, self._definitions, prune=True)
        return [JobChange.copy_of(change) for change in changes if change.action == "pruned"]

    def trigger(
        self, job: str | int, *, key: str | None = None, params: Mapping[str, object] | None = None
    ) -> ExecutionDetail:
        """Start a job. With a *key* that was used before, return what that key started."""
        core, order = self._ready(), Order.of(job, params or {}, optional_key(key))
        started = core.store.write(triggers.run, core.operator, core.policy, order)
        return self.executions.show(started.execution.id)

    @cached_property
    def aio(self) -> "AsyncGate":
        """The same methods as awaitables, as in `await gate.aio.tokens.list()`."""
        from oncegate.entrypoints.library.aio import AsyncGate

        return AsyncGate(self)

    @cached_property
    def app(self) -> "ASGIApp":
        """The three doors and the console, to serve or to mount."""
        from oncegate.entrypoints.http.app import Application

        return Application(lambda: self._core, self._prepare, self.lifespan)

    @asynccontextmanager
    async def lifespan(self, app: object = None) -> AsyncIterator[None]:
        """Run the worker for as long as the application runs, and let it drain at the end."""
        await asyncio.to_thread(self._ready)
        self._core.warn_of_unshared_limits()
        this = object()
        if self._runs_worker:
            self._workers[this] = self._worker(serving=True).start()
        try:
            yield
        finally:
            if worker := self._workers.pop(this, None):
                await asyncio.to_thread(worker.stop)
            await asyncio.to_thread(self.close)

    @contextmanager
    def testing(
        self,
        folder: str | os.PathLike[str],
        *,
        now: datetime | str | None = None,
        **settings: object,
    ) -> Iterator[Sandbox]:
        """Swap in a fresh home in *folder*, and a clock that stands at *now*. No worker runs."""
        sandbox = Sandbox(fresh_home(Path(folder)), now, self._ready, self._functions)
        core = core_for(sandbox, self._core, self._guards.scopes, settings)
        paused = dict(self._workers) if self._runs_worker else {}
        for worker in paused.values():
            worker.stop()  # or a real job that uses the gate would find itself in the test's home
        real = self._core, self._stored, self._runs_worker
        self._core, self._runs_worker = core, False
        try:
            yield sandbox
        finally:
            self._core, self._stored, self._runs_worker = real
            core.close()
            for lifespan in paused.keys() & self._workers.keys():
                self._workers[lifespan] = self._worker(serving=True).start()

    def attach_celery(self, app: object) -> None:
        """Let the workers of your own Celery *app* run this gate's executions."""
        celery.attach(app, self._core, self._ready, self._functions)

    def close(self) -> None:
        """Let go of connections and threads. A later call takes them up again."""
        self._core.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _worker(self, *, serving: bool = False) -> Worker:
        return Worker(self._ready(), self._functions, serving=serving)

    async def _prepare(self) -> None:
        """`_ready`, for a request."""
        if self._stored != (self._core, len(self._definitions)):
            try:
                await asyncio.to_thread(self._ready)
            except (Conflict, Invalid) as error:  # no fault of the caller's, nor its business
                raise Misconfigured(error.detail) from None

    def _ready(self) -> Core:
        """The core, with the decorated jobs stored. That happens on first use, not at import.

        Threads and processes may race here: all but the first find nothing to change.
        """
        core, count = self._core, len(self._definitions)
        if self._stored != (core, count):
            self._store_jobs(core, self._definitions[:count], prune=False)
            self._stored = core, count
        return core

    @staticmethod
    def _store_jobs(core: Core, definitions: list[Definition], *, prune: bool) -> list[jobs.Change]:
        wanted = core.operator, core.calendar, PYTHON_SOURCE, definitions, prune
        return core.store.write(jobs.apply, *wanted)


def _home(given: Home) -> Path:
    return Path(given or os.environ.get("ONCEGATE_HOME") or ".oncegate")
