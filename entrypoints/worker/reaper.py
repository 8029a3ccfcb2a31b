"""Ending the attempts whose lease has run out, unless a step of the clock only makes it seem so."""

import math
import time
from collections.abc import Callable

from oncegate.domain.upkeep.clocks import Reading
from oncegate.entrypoints.runtime import Runtime
from oncegate.entrypoints.worker.service import POLL, Service
from oncegate.usecases.upkeep import clock_steps
from oncegate.usecases.workers import attempts

REWIND_EVERY = 30.0
"""Seconds between two searches for times from the future, which catch a step that no one saw."""

FIRST_PAUSE = 1.0
"""A worker that has just started cannot have seen a step, so it lets the others react first."""


class LeaseReaper(Service):
    name = "expire"

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        setup = runtime.setup
        self._monotonic = setup.monotonic or (time.monotonic if setup.clock is None else None)
        self._last: Reading | None = None
        self._next_rewind = -math.inf

    def step(self) -> float:
        store, first = self._runtime.store, self._last is None
        overdue = store.read(attempts.overdue)
        # The clock is checked afterwards, so that a step just before that read is noticed.
        if self._monotonic is not None and (self._mend_times(self._monotonic) or first):
            return FIRST_PAUSE if first else 0
        for execution_id in overdue:
            if lost := store.write(attempts.expire, execution_id):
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
        self._last = reading  # Only now, so that a repair that failed is tried again.
        return step is not None
