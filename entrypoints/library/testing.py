"""`gate.testing`: a home of its own, a clock that stands still, and no worker but the test."""

import asyncio
import os
import tempfile
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from oncegate.domain.durations import Duration, duration, moment
from oncegate.domain.instants import from_millis, to_millis
from oncegate.entrypoints.bootstrap import runners
from oncegate.entrypoints.housekeeping.cleanup import LeaseReaper
from oncegate.entrypoints.housekeeping.scheduler import Scheduler, StepStarter
from oncegate.entrypoints.runtime import Runtime, Setup
from oncegate.entrypoints.store_source import StoreSource
from oncegate.usecases.runs import reviews

# Only these settings carry over, because any other may point to real data or a real secret.
_HARMLESS = frozenset(
    {"read_limit", "trigger_limit", "host_limit", "concurrency", "scopes"}
    | {"idempotency_ttl", "lease", "drain", "retention", "record_retention"}
    | {"trusted_proxies", "public_url"}
)

_TEST_HOME = "_ONCEGATE_TEST_HOME"
"""Names the test's home to an isolated job, whose process imports the application again."""


class Sandbox:
    """What `with gate.testing(folder)` gives."""

    def __init__(
        self,
        home: Path,
        now: datetime | str | None,
        ready: Callable[[], Runtime],
    ) -> None:
        self.home = home
        self._ready = ready
        present = datetime.now(UTC)
        self._now = from_millis(to_millis(moment(now, present) or present))

    @property
    def now(self) -> datetime:
        """The time by the gate's clock, in UTC."""
        return self._now

    def advance(self, length: Duration) -> None:
        """Move the clock. Nothing runs until `run`."""
        self._ready()  # a decorated job's schedule starts when it is stored
        self._now += duration(length)

    def run(self) -> None:
        """Do what a worker would have done by now, and return when nothing more is due."""
        runtime, present = self._ready(), self._now
        try:
            self._work(runtime)
            # A slot that is fired late counts as missed, so the clock visits each in turn.
            while (
                slot := runtime.store.read(lambda tx: tx.jobs.next_fire_at())
            ) and slot <= present:
                self._now = slot
                Scheduler(runtime).step()
                self._work(runtime)
        finally:
            self._now = present
        self._work(runtime)

    def _work(self, runtime: Runtime) -> None:
        while LeaseReaper(runtime).step() == 0:
            pass
        while tenant := runtime.store.read(reviews.next_tenant):
            runtime.store.write(reviews.advance_next, tenant)
        host_loop = runtime.host_loop
        with suppress(RuntimeError):  # no loop runs on this thread
            if host_loop is asyncio.get_running_loop():
                host_loop = None  # This call blocks that loop, so a job on it would never begin.
        environ = {**os.environ, _TEST_HOME: str(self.home)}
        while True:
            runner = runners.runner(runtime.decorated.functions, (), host_loop, environ)
            StoreSource(runtime).executor(runner).run(until_idle=True)
            if not StepStarter(runtime).resume_some():
                return


def sandboxed(setup: Setup) -> Setup:
    """Return *setup*, but point it at the test's home in the process of a test's isolated job."""
    if home := os.environ.get(_TEST_HOME):
        return Setup(Path(home), setup.tenant, _harmless(setup.arguments), {})
    return setup


def fresh_home(folder: Path) -> Path:
    """Return *folder* if it is empty, and else a new folder inside it."""
    if folder.is_dir() and any(folder.iterdir()):
        folder = Path(tempfile.mkdtemp(prefix="home-", dir=folder))
    return folder.absolute()


def runtime_for(
    sandbox: Sandbox, real: Runtime, guarded: Iterable[str], settings: Mapping[str, object]
) -> Runtime:
    """Make the test's runtime, with the settings given in code and the scopes of the guards."""
    kept = _harmless(real.setup.arguments)
    kept["scopes"] = sorted({*(real.settings.scopes if kept.get("scopes") else ()), *guarded})
    arguments = kept | dict(settings)
    setup = Setup(sandbox.home, real.setup.tenant, arguments, {}, lambda: sandbox.now, 4)
    return Runtime(setup, real.decorated).create()


def _harmless(settings: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in settings.items() if name in _HARMLESS}
