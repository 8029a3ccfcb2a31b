"""A running attempt as its executor sees it: when it must be stopped, and with which outcome.

Each event returns the next state. Times are seconds on a monotonic clock.
"""

import math
from datetime import timedelta
from typing import Self

from oncegate.domain.messages import message
from oncegate.domain.runs.executions import Outcome, Status, timed_out
from oncegate.domain.values import Frozen, replace

GRACE = 5.0
"""Seconds between asking a run to stop and killing it."""
STUCK_AFTER = 1.0
"""Seconds between killing a function and giving it up as stuck."""
OUTPUT_EVERY = 0.25


class Lease(Frozen):
    """Its times count from before the executor asked for it, so they can only come too early."""

    renew_after: float
    ends_after: float


class Limits(Frozen):
    timeout: timedelta | None = None
    can_stick: bool = False
    """Whether the run is a thread of the executor's process, which cannot be killed."""
    holds_others: bool = False
    """Whether its end lets another execution start: by overlap policy, pool or workflow."""
    has_retry: bool = False


class AttemptState(Frozen):
    limits: Limits
    started_at: float
    lease: Lease
    leased_at: float
    interruption: Outcome | None = None
    """The first cause for stopping the run. It replaces the outcome that the run returns."""
    kill_at: float = math.inf
    killed_at: float = math.inf
    cancelled: bool = False
    disowned: bool = False
    stuck: bool = False
    storing_files: bool = False
    """Whether the job has ended and only its files are left, which no time limit interrupts."""
    result: Outcome | None = None
    """Set once the run has returned."""

    @property
    def deadline(self) -> float:
        """When the run must be dead, unless the lease is renewed."""
        return self._lease_end - self._margin

    @property
    def must_kill(self) -> bool:
        return self.killed_at < math.inf and not self.stuck

    @property
    def outcome(self) -> Outcome | None:
        """A stuck function ends its attempt only if nothing else would then start beside it."""
        if self.result or not self.stuck:
            return self.result
        blocks = self.limits.holds_others or (self.limits.has_retry and not self.cancelled)
        return self.interruption if self.disowned or not blocks else None

    def must_give_up_files(self, now: float) -> bool:
        """Inputs are given up at once. After a cancel or shutdown, storing files gets a grace."""
        if self.interruption is None or not self.storing_files:
            return self.interruption is not None
        return self.interruption.status is not Status.TIMED_OUT and now >= self.kill_at

    def store_files(self, now: float) -> Self:
        return (
            self if self.storing_files else replace(self, storing_files=True, kill_at=now + GRACE)
        )

    def within_lease(self, now: float) -> bool:
        return now < self._lease_end

    def must_report(self, now: float, has_output: bool) -> bool:
        age = now - self.leased_at
        is_due = age >= self.lease.renew_after or (has_output and age >= OUTPUT_EVERY)
        return self.outcome is not None or (is_due and not self.disowned)

    def renew(self, lease: Lease, asked_at: float) -> Self:
        return replace(self, lease=lease, leased_at=asked_at)

    def cancel(self, now: float) -> Self:
        reason = message("cancelled_running", "Cancelled while it ran.")
        return replace(self._interrupt(Status.CANCELLED, reason, now), cancelled=True)

    def shut_down(self, now: float) -> Self:
        reason = message("worker_shut_down", "Its worker shut down before it ended.")
        return self._interrupt(Status.LOST, reason, now)

    def disown(self, now: float) -> Self:
        """The attempt was taken away. A retry may start at any moment, so there is no grace."""
        if self.storing_files:  # Nothing runs, and the source may still take a late outcome.
            return replace(self, disowned=True)
        lost = self._interrupt(Status.LOST, message("lease_ran_out", "Its lease ran out."), now)
        return replace(lost, disowned=True, killed_at=min(self.killed_at, now))

    def tick(self, now: float) -> Self:
        """Apply the timeout, the end of the lease and the end of the grace."""
        if self.storing_files:
            return self
        state, timeout = self, self.limits.timeout
        if timeout and now - self.started_at >= timeout.total_seconds():
            state = state._interrupt(Status.TIMED_OUT, timed_out(timeout), now)
        if now >= self.deadline - self._margin:
            reason = message("lease_not_renewed", "Its worker could not renew the lease.")
            state = state._interrupt(Status.LOST, reason, now)
        if now >= min(state.kill_at, self.deadline):
            state = replace(state, killed_at=min(self.killed_at, now))
        if self.limits.can_stick and self.result is None and now >= self.killed_at + STUCK_AFTER:
            state = replace(state, stuck=True)
        return state

    def end(self, returned: Outcome | None) -> Self:
        """The run is over. *returned* is None if the runner itself failed."""
        if returned is None:
            reason = message("worker_failed", "Its worker met an error; see the worker's log.")
            returned = Outcome(Status.LOST, reason)
        if cause := self.interruption:
            returned = replace(cause, exit_code=returned.exit_code, resources=returned.resources)
        return replace(self, result=returned)

    def _interrupt(self, status: Status, reason: str, now: float) -> Self:
        if self.interruption:
            return self
        return replace(self, interruption=Outcome(status, reason), kill_at=now + GRACE)

    @property
    def _lease_end(self) -> float:
        return self.leased_at + self.lease.ends_after

    @property
    def _margin(self) -> float:
        """A run is stopped two margins before its lease ends, and killed one margin before."""
        return min(self.lease.ends_after / 10, GRACE)
