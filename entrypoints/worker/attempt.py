"""One attempt in this process, and the times at which it must be stopped."""

import math
import time
from dataclasses import replace
from datetime import timedelta

from oncegate.domain.durations import format_duration
from oncegate.domain.executions import Outcome, Status
from oncegate.entrypoints.worker.output_buffer import OutputBuffer
from oncegate.ports.runner import Runner, Task
from oncegate.usecases.attempts import AttemptUpdate, Claimed

GRACE = 5.0
"""Seconds between asking a run to stop and killing it."""
OUTPUT_EVERY = 0.25

# Shares of a lease. They count from before the store was asked, so they can only be too early.
RENEW, STOP, KILL = 0.25, 0.8, 0.9


class Attempt:
    """Times here are `time.monotonic`."""

    def __init__(self, claimed: Claimed, runner: Runner) -> None:
        self.execution = execution = claimed.execution
        self.output = OutputBuffer(claimed.definition.rules.output_limit)
        self.outcome: Outcome | None = None
        self.disowned = False
        self._timeout = claimed.definition.rules.timeout
        self._started = time.monotonic()
        self._interruption: Outcome | None = None
        self._kill_at = math.inf
        target = claimed.definition.target
        task = Task(
            execution.id,
            execution.job_name,
            execution.attempt,
            target,
            execution.params,
            execution.scheduled_for,
            execution.tenant,
            claimed.definition.rules.isolate,
        )
        self._run = runner.prepare(task, self.output.write)

    def leased(self, since: float, length: timedelta) -> None:
        self._lease = since, length.total_seconds()
        self._run.allow_until(self._share(KILL))

    def perform(self) -> None:
        outcome = self._run.perform()
        cause = self._interruption
        self.outcome = replace(cause, exit_code=outcome.exit_code) if cause else outcome

    def news(self, now: float) -> AttemptUpdate | None:
        outcome = self.outcome  # before the transcript, which is whole once there is an outcome
        chatty = self.output.has_unsaved and now >= self._lease[0] + OUTPUT_EVERY
        if outcome is None and (self.disowned or not (chatty or now >= self._share(RENEW))):
            return None
        if self.output.has_backlog and not self.disowned:
            outcome = None  # the end is reported with the last part of the output
        offset = self.execution.output_size + self.output.offset
        return AttemptUpdate(self.execution, self.output.news(), outcome, offset)

    def interrupt(self, status: Status, reason: str) -> None:
        """Stop it, politely first. The first cause stands."""
        if self._interruption is None:
            self._interruption = Outcome(status, reason)
            self._kill_at = time.monotonic() + GRACE
            self._run.stop()

    def disown(self) -> None:
        """The store has given the execution up, and a successor may start at any moment."""
        self.disowned = True
        self.interrupt(Status.LOST, "Its lease ran out.")
        self._run.kill()

    def enforce(self, now: float) -> None:
        if self._timeout and now - self._started >= self._timeout.total_seconds():
            self.interrupt(
                Status.TIMED_OUT, f"It ran past its timeout of {format_duration(self._timeout)}."
            )
        if now >= self._share(STOP):
            self.interrupt(Status.LOST, "Its worker could not renew the lease.")
        if now >= min(self._kill_at, self._share(KILL)):
            self._run.kill()

    def _share(self, share: float) -> float:
        since, seconds = self._lease
        return since + seconds * share
