"""Cleaning up: old records, and the leases, rollouts and children of dead processes."""

import math
import threading
import time
from collections.abc import Callable, Sequence

from oncegate.domain.jobs.placement import Claimant
from oncegate.domain.runs.output import NewOutput
from oncegate.domain.upkeep.clocks import Reading
from oncegate.domain.workers import contact
from oncegate.entrypoints.bootstrap.processes import orphan_reaper
from oncegate.entrypoints.housekeeping.service import POLL, Service
from oncegate.entrypoints.runtime import Runtime
from oncegate.entrypoints.store_source import StoreSource
from oncegate.ports.work import Report
from oncegate.usecases.jobs import applying
from oncegate.usecases.upkeep import clock_steps, retention
from oncegate.usecases.workers import attempts

PURGE_EVERY, LOOK_EVERY, REAP_EVERY = 30.0, 15.0, 0.5
SPOOL_EVERY = 0.5
REWIND_EVERY = 30.0
"""Seconds between searches for stored times in the future, which reveal an unnoticed clock step."""
FIRST_PAUSE = 1.0
"""A new worker cannot have seen a clock step, so it gives the others time to extend the leases."""
OUTAGE = 2.0
"""After this many seconds without a look at the database, the gate counts as having been away."""


class LeaseReaper(Service):
    """Ends the attempts whose lease has run out, and repairs times after a step of the clock."""

    name = "expire"

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        setup = runtime.setup
        self._monotonic = setup.monotonic or (time.monotonic if setup.clock is None else None)
        self._last: Reading | None = None
        self._next_rewind = self._stepped_at = -math.inf

    def step(self) -> float:
        store, first = self._runtime.store, self._last is None
        overdue, now = store.read(lambda tx: (attempts.overdue(tx), tx.now))
        if time.monotonic() - self._stepped_at > OUTAGE:
            self._outage = contact.Outage(now, self._runtime.policy.lease)
        self._stepped_at = time.monotonic()
        # The clock is checked afterwards, so that a step just before that read is noticed.
        if self._monotonic is not None and (self._mend_times(self._monotonic) or first):
            return FIRST_PAUSE if first else 0
        for execution_id in overdue:
            if time.monotonic() - self._stepped_at > OUTAGE:  # The last write may have hung.
                break
            if lost := store.write(attempts.expire, execution_id, self._outage):
                self._runtime.log.warning("lease_expired", job=lost.job_id, execution=lost.id)
        return 0 if overdue else POLL

    def _mend_times(self, monotonic: Callable[[], float]) -> bool:
        """Return whether the clock has been stepped since the last call."""
        runtime, asked = self._runtime, monotonic()
        reading = Reading(runtime.store.read(lambda tx: tx.now), asked, monotonic())
        step = reading.step_since(self._last) if self._last else None
        if step is not None:
            runtime.log.warning("clock_stepped", seconds=round(step.total_seconds()))
            if step.total_seconds() > 0:
                clock_steps.extend_leases(runtime.store, runtime.policy, step)
        if step is not None or asked >= self._next_rewind:
            if count := clock_steps.rewind(runtime.store, runtime.calendar, runtime.policy):
                runtime.log.warning("times_rewound", count=count)
            self._next_rewind = asked + REWIND_EVERY
        self._last = reading  # Set last, so that a failed repair is tried again.
        return step is not None


class SpoolReader(Service):
    """Stores what the dead workers of this machine have left: outcomes, and lost attempts."""

    name = "spool"

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._spool = StoreSource(runtime).spool

    def step(self) -> float:
        self._spool.recover(self._deliver, self._give_up)
        return SPOOL_EVERY

    def _deliver(self, holder: str, reports: Sequence[Report]) -> bool:
        runtime = self._runtime
        for each in reports:
            runtime.store.write(attempts.report, Claimant(holder), runtime.policy, [each])
        return True

    def _give_up(self, holder: str) -> None:
        """A gate may have died between claiming a command and handing it over."""
        held = self._runtime.store.read(
            lambda tx: [*filter(None, map(tx.executions.get, tx.queue.held_by(holder)))]
        )
        commands = (each for each in held if contact.extension(each) is not None)
        self._deliver(
            holder, [Report(e.id, e.attempt, 0, NewOutput(), contact.DIED) for e in commands]
        )


class Retention(Service):
    """Deletes what is older than the retention settings allow."""

    name = "purge"

    def step(self) -> float:
        runtime, started = self._runtime, time.monotonic()
        deleted = retention.purge(runtime.store, runtime.blobs, runtime.policy)
        # Pausing for as long as a batch took leaves at least half of the time to other work.
        return time.monotonic() - started if deleted else PURGE_EVERY


class RolloutFinisher(Service):
    """Finishes applying a large job file, if the process that began it has died."""

    name = "rollout"

    def step(self) -> float:
        runtime = self._runtime
        for rollout in runtime.store.read(applying.abandoned):
            refused = applying.resume(runtime.store, runtime.calendar, rollout)
            runtime.log.warning("apply_finished", source=rollout.source, refused=len(refused))
        return LOOK_EVERY


class OrphanReaper(Service):
    """Collects the ended processes that a worker inherits, as it does in a container."""

    name = "orphans"

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._reap = orphan_reaper()

    def step(self) -> float:
        if self._reap is None:
            return threading.TIMEOUT_MAX
        self._reap()
        return REAP_EVERY
