"""One gate's settings and ports, shared by the library, server, worker and commands."""

import asyncio
import getpass
import os
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

from msgspec import field

from oncegate.domain.access.principals import LocalPrincipal, Principal, Staff
from oncegate.domain.errors import Conflict, Invalid, Misconfigured
from oncegate.domain.jobs.changes import Change
from oncegate.domain.jobs.jobs import PYTHON_SOURCE
from oncegate.domain.jobs.params import PatternCheck
from oncegate.domain.jobs.staged_applies import JobFile
from oncegate.domain.paths import absolute
from oncegate.domain.runs.causes import Cause
from oncegate.domain.runs.uploads import MAX_UPLOADS
from oncegate.domain.text import label
from oncegate.domain.upkeep.overview import Overview
from oncegate.domain.values import Frozen, Hidden, replace
from oncegate.entrypoints import settings
from oncegate.entrypoints.bootstrap import (
    issuers,
    maintenance,
    notifiers,
    processes,
    security,
    stores,
)
from oncegate.entrypoints.bootstrap.processes import Pool
from oncegate.entrypoints.decorated import DecoratedJobs
from oncegate.entrypoints.enrolled_workers import EnrolledWorkers
from oncegate.entrypoints.held_requests import HeldRequests, WorkLines
from oncegate.entrypoints.stuck_functions import StuckFunctions
from oncegate.entrypoints.toolkit import Toolkit
from oncegate.ports.notifier import Notifier
from oncegate.ports.passwords import Passwords
from oncegate.ports.store import Clock, Writer
from oncegate.ports.transaction import Tx
from oncegate.usecases.jobs import applying
from oncegate.usecases.people.passwords import Verifier
from oncegate.usecases.runs.uploads import Uploads
from oncegate.usecases.upkeep import database, keys, overview
from oncegate.usecases.workflows import matching

T = TypeVar("T")
REST_AFTER_SLOW_MATCH = 0.75
"""In seconds: three times what matching may take."""


class Setup(Frozen):
    """Where a gate lives, and what it takes from its surroundings."""

    home: Path
    tenant: str = "default"
    arguments: Hidden[Mapping[str, object]] = field(default_factory=dict)
    environ: Hidden[Mapping[str, str]] = field(default_factory=lambda: os.environ)
    clock: Clock | None = None
    """None for the database's own."""
    bcrypt_cost: int = 12
    run_as: frozenset[str] = frozenset()
    """If any are named, the worker claims only the commands of these users, and runs as them."""
    only_labelled: bool = False
    cause: Cause = Cause.LIBRARY
    """What the local caller's starts are recorded as."""
    monotonic: Callable[[], float] | None = None
    """Seconds that really pass. With a *clock* and without this, clock steps are not noticed."""


class Runtime(Toolkit):
    """Making one touches neither disk nor network: call `create` or `open` next."""

    def __init__(self, setup: Setup, decorated: DecoratedJobs | None = None) -> None:
        super().__init__(setup.clock)
        self.setup = setup
        self.decorated = decorated or DecoratedJobs()
        self._stored_jobs = 0
        self.home = absolute(setup.home)
        self.settings = settings.load(self.home, setup.arguments, setup.environ)
        self.policy = self.settings.policy
        self.log = processes.log()
        self.local_caller = LocalPrincipal(
            label(setup.tenant, "A tenant"), _system_user(), cause=setup.cause
        )
        self.host_loop: asyncio.AbstractEventLoop | None = None
        """The event loop of the application that mounts the gate, while its lifespan runs."""
        self.write_start: Callable[..., Awaitable[Any]] | None = None
        """A `write_async` with which this process's worker claims in the same commit, if idle."""
        self.stuck_functions = StuckFunctions()
        self.held_requests = HeldRequests()
        self.enrolled_workers = EnrolledWorkers()
        self.metrics = processes.metrics(self.log)
        self.home_folder = maintenance.home(self.home, self.settings)
        self.keyring = security.keyring(self.home_folder.peppers)
        self.store = stores.database(
            self.settings.database.value, self.keyring, setup.clock, self.settings.database_schema
        )
        self.database = maintenance.database(
            self.store, self.settings.location, self.keyring, setup.clock
        )
        self.work_lines = WorkLines(self.store)
        self.blobs = stores.blobs(self.settings)
        self.uploads = Uploads(self.store, self.blobs, self.settings.min_free_space)
        self.upload_threads = Pool("uploads", threads=32, room=4 * MAX_UPLOADS)
        """The pool has room for every admitted upload, so none is refused halfway."""
        self.limiter = security.limiter(
            self.settings, self.keyring, setup.clock, capacity=1_000_000
        )
        self.throttle = security.limiter(self.settings, self.keyring, setup.clock, capacity=100_000)
        """The limiter for logins. It is separate, so that a flood cannot evict other counts."""
        self.local_limiter = security.local_limiter(setup.clock, capacity=100_000)
        """It counts people and devices in this process, so that their doors never need Redis."""
        self.issuers = issuers.issuers(setup.clock)
        self.batch_threads = Pool("batches", threads=4, room=64)
        self._matching = Pool("patterns", threads=3, room=256)
        self.hook_threads = Pool("hooks", threads=4, room=256)
        """The threads that authenticate, parse and match large deliveries."""
        self.hashing = Pool("bcrypt", threads=max(1, min(4, (os.cpu_count() or 1) // 2)), room=32)
        """The threads that hash passwords, on at most half of the processors."""

    @property
    def stopping(self) -> bool:
        """Set when the server shuts down, so that held requests answer now."""
        return self.held_requests.ended

    @stopping.setter
    def stopping(self, stopping: bool) -> None:
        self.held_requests.ended = stopping
        if stopping:
            self.held_requests.end_all()

    def create(self) -> "Runtime":
        """Make whatever is missing. Any number of processes may, at once."""
        data_in_home = self.settings.keeps_data_in(self.home)
        database.create(self.database, self.home_folder, data_in_home=data_in_home)
        return self.open()

    def open(self) -> "Runtime":
        self.database.require_latest_version()
        for advice in self.store.warnings():
            self.log.warning("database_unfit", advice=advice)
        keys.check(self.store, self.keyring, self.local_caller)
        return self

    def ready(self) -> "Runtime":
        """Store the decorated jobs, which happens on first use and not at import.

        Threads and processes may race here: all but the first find nothing to change.
        """
        if (count := len(self.decorated.definitions)) != self._stored_jobs:
            self.store_decorated(prune=False)
            self._stored_jobs = count
        return self

    async def prepare(self) -> None:
        """Call `ready` before a request, off the event loop."""
        if len(self.decorated.definitions) != self._stored_jobs:
            try:
                await asyncio.to_thread(self.ready)
            except (Conflict, Invalid) as error:  # The caller is not at fault and is not told.
                raise Misconfigured(error.detail) from None

    def run_as(self, users: Iterable[str]) -> None:
        """Make this process's worker run only the commands of *users*, each as its user."""
        if self.settings.engine != "embedded":
            raise Misconfigured("--run-as cannot be used with the celery engine.")
        self.setup = replace(self.setup, run_as=frozenset(users))
        processes.require_run_as(self.setup.run_as, self.home, self.settings)

    def set_labels(self, labels: Iterable[str]) -> None:
        """Give this process's worker these labels, in place of the setting's."""
        checked = tuple(map(settings.worker_label, labels))
        self.settings = self.settings.model_copy(update={"labels": checked})

    def take_only_labelled(self) -> None:
        """Make this process's worker run only the jobs that set `runs_on`."""
        if self.settings.engine != "embedded":
            raise Misconfigured("--only-labelled cannot be used with the celery engine.")
        self.setup = replace(self.setup, only_labelled=True)

    def store_decorated(self, *, prune: bool) -> list[Change]:
        return self.apply(PYTHON_SOURCE, JobFile(list(self.decorated.definitions)), prune=prune)

    def apply(
        self, source: str, file: JobFile, *, prune: bool, dry_run: bool = False
    ) -> list[Change]:
        jobs = (each for job in file.jobs for each in job.with_inline)
        notifiers.require_extra(receiver for job in jobs for receiver in job.notify)
        ports = self.store, self.local_caller, self.calendar, self.policy
        return applying.apply(*ports, source, file, prune=prune, dry_run=dry_run)

    def overview(self, tx: Tx, caller: Staff) -> Overview:
        return overview.show(tx, caller, self.calendar, self.policy, self.local_caller.tenant)

    def close(self) -> None:
        self.hashing.close()
        self.upload_threads.close()
        self.hook_threads.close()
        self.batch_threads.close()
        self._matching.close()
        if "notifier" in vars(self):  # Asking for it would load it.
            self.notifier.close()
        self.issuers.close()
        super().close()
        self.store.close()
        self.log.flush()

    @cached_property
    def passwords(self) -> Passwords:
        return security.passwords(self.setup.bcrypt_cost)

    @cached_property
    def notifier(self) -> Notifier:
        return notifiers.notifier(self.settings.public_url)

    @property
    def verifier(self) -> Verifier:
        totp = security.totp(self.settings.public_url)
        return Verifier(
            self.store, self.passwords, self.throttle, self.hashing.run, self.keyring, totp
        )

    def start(self, body: Callable[..., T], *args: object) -> T:
        """Run a use case that starts executions, as the local caller."""
        return matching.write(
            self.store, self.patterns, body, self.local_caller, self.policy, *args
        )

    def start_within(self, connection: object, body: Callable[..., T], *args: object) -> T:
        """`start`, as part of the transaction of a host's SQLAlchemy connection or session."""
        writer = self._join(connection)
        return matching.write(writer, self.patterns, body, self.local_caller, self.policy, *args)

    @cached_property
    def _join(self) -> Callable[[object], Writer]:
        return stores.host_transactions(self.settings, self.store, self.keyring, self.setup.clock)

    def start_async(self, body: Callable[..., T], caller: Principal, *args: object) -> Awaitable[T]:
        """Run a use case that starts executions. Callers take turns at matching patterns."""
        check, write = partial(self.match_async, caller), self.write_start or self.store.write_async
        return matching.write_async(write, check, body, caller, self.policy, *args)

    def match_async(
        self, caller: Principal, checks: Sequence[PatternCheck]
    ) -> Awaitable[matching.Matched]:
        share = caller.tenant, caller.actor
        return self._matching.run_for(share, self._match_in_turn, checks)

    def _match_in_turn(self, checks: Sequence[PatternCheck]) -> matching.Matched:
        """A caller whose values run out of time keeps its turn, and so cannot keep a core busy."""
        answers = self.patterns.match(checks)
        if len(answers) < len(checks):
            time.sleep(REST_AFTER_SLOW_MATCH)
        return matching.judge(checks, answers)


def _system_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return f"uid {os.getuid()}"
