"""One attempt in this process, and the times at which it must be stopped."""

import math
import sys
import threading
import time
import traceback
from datetime import timedelta

from oncegate.domain.jobs.params import arguments
from oncegate.domain.jobs.targets import Function, Python
from oncegate.domain.messages import message
from oncegate.domain.runs.executions import Outcome, Status, timed_out
from oncegate.domain.runs.output import NewOutput
from oncegate.domain.runs.secret_params import texts_to_mask
from oncegate.domain.values import replace
from oncegate.domain.workers import stuck_functions
from oncegate.entrypoints.runtime import Runtime
from oncegate.entrypoints.worker.output_buffer import OutputBuffer
from oncegate.ports.runner import Runner, Task
from oncegate.usecases.workers.attempts import AttemptUpdate, Claimed

GRACE = 5.0
"""Seconds between asking a run to stop and killing it."""
STUCK_AFTER = 1.0
"""Seconds between killing a function and giving it up as stuck."""
OUTPUT_EVERY = 0.25

# When the lease is renewed, and when a run that could not renew it is stopped and killed, as shares
# of the lease. They count from before the store was asked, so they can only come too early.
RENEW, STOP, KILL = 0.25, 0.8, 0.9

_STUCK = b"[oncegate: the function did not stop, and still runs in its worker]\n"


class Attempt:
    """Times here are `time.monotonic`."""

    def __init__(self, claimed: Claimed, runner: Runner, runtime: Runtime) -> None:
        self.execution = execution = claimed.execution
        self._runtime = runtime
        self._rules = rules = claimed.definition.rules
        self._can_stick = stuck_functions.can_stick(claimed.definition)
        self.output = OutputBuffer(rules.output_limit)
        self.is_stuck = False
        self._outcome: Outcome | None = None
        self._interruption: Outcome | None = None
        self._cancelled = self._disowned = False
        self._started = time.monotonic()
        self._kill_at = self._stuck_at = math.inf
        self._thread_id = 0
        self._ending = threading.Lock()  # a function may return just as it is found stuck
        target = claimed.definition.target
        is_python = isinstance(target, Python | Function)
        task = Task(
            execution.id,
            execution.job_name,
            execution.attempt,
            target,
            arguments(rules.params, claimed.params) if is_python else claimed.params,
            execution.scheduled_for,
            execution.tenant,
            rules.isolate,
            secrets=texts_to_mask(claimed.secrets),
        )
        self._run = runner.prepare(task, self.output.write)

    def leased(self, since: float, length: timedelta) -> None:
        self._lease = since, length.total_seconds()
        self._run.allow_until(self._share(KILL))

    def perform(self) -> None:
        self._thread_id = threading.get_ident()
        try:
            outcome = self._run.perform()
        except Exception as error:  # Without an outcome, its lease would be renewed for ever.
            self._runtime.log.failure("attempt", error, **self._log_fields())
            self._run.kill()
            reason = message("worker_failed", "Its worker met an error; see the worker's log.")
            outcome = Outcome(Status.LOST, reason)
        with self._ending:
            cause = self._interruption
            self._outcome = replace(cause, exit_code=outcome.exit_code) if cause else outcome
            if self.is_stuck:
                self._runtime.stuck_functions.remove(self.execution)
                self._runtime.log.info("stuck_function_returned", **self._log_fields())

    def update(self, now: float) -> AttemptUpdate | None:
        """What the store should be told now, if anything."""
        outcome = self._outcome  # read before the output, which is whole once there is an outcome
        if outcome is None and self.is_stuck and self._may_end():
            outcome = self._interruption
        output_due = self.output.has_unsaved and now >= self._lease[0] + OUTPUT_EVERY
        if outcome is None and (self._disowned or not (output_due or now >= self._share(RENEW))):
            return None
        if self.output.has_backlog and not self._disowned:
            outcome = None  # the end is reported with the last part of the output
        offset = self.execution.output_size + self.output.offset
        within_lease = now < self._share(1)
        return AttemptUpdate(self.execution, self.output.news(), outcome, offset, within_lease)

    def heartbeat(self, now: float) -> AttemptUpdate | None:
        """Only a renewal of the lease, if that is due, while its end is reported elsewhere."""
        return self._without_output(None, now) if now >= self._share(RENEW) else None

    def cancelled_end(self, now: float) -> AttemptUpdate | None:
        """Only its outcome, if it was cancelled and has ended."""
        outcome = self._outcome
        return self._without_output(outcome, now) if outcome and self._cancelled else None

    def cancel(self) -> None:
        self._cancelled = True
        self._interrupt(Status.CANCELLED, message("cancelled_running", "Cancelled while it ran."))

    def shut_down(self) -> None:
        reason = message("worker_shut_down", "Its worker shut down before it ended.")
        self._interrupt(Status.LOST, reason)

    def disown(self) -> None:
        """The store has given the execution up, and a successor may start at any moment."""
        self._disowned = True
        self._interrupt(Status.LOST, message("lease_ran_out", "Its lease ran out."))
        self._kill(time.monotonic())

    def enforce(self, now: float) -> None:
        timeout = self._rules.timeout
        if timeout and now - self._started >= timeout.total_seconds():
            self._interrupt(Status.TIMED_OUT, timed_out(timeout))
        if now >= self._share(STOP):
            reason = message("lease_not_renewed", "Its worker could not renew the lease.")
            self._interrupt(Status.LOST, reason)
        if now >= min(self._kill_at, self._share(KILL)):
            self._kill(now)
        if self._can_stick and now >= self._stuck_at:
            self._give_up()

    def log_end(self, outcome: Outcome, *, stored: bool) -> None:
        """The reason is left out, because an exception's text may hold a secret."""
        log = self._runtime.log
        as_intended = stored and outcome.status in (Status.SUCCESS, Status.CANCELLED)
        code = outcome.status if stored else "lease_lost"
        (log.info if as_intended else log.warning)("attempt", **self._log_fields(), code=code)

    def _without_output(self, outcome: Outcome | None, now: float) -> AttemptUpdate:
        return AttemptUpdate(self.execution, NewOutput.of(b""), outcome, None, now < self._share(1))

    def _interrupt(self, status: Status, reason: str) -> None:
        """Ask the run to stop, and kill it after `GRACE`. The first cause is the one recorded."""
        if self._interruption is None:
            self._interruption = Outcome(status, reason)
            self._kill_at = time.monotonic() + GRACE
            self._run.stop()

    def _kill(self, now: float) -> None:
        self._stuck_at = min(self._stuck_at, now + STUCK_AFTER)
        if not self.is_stuck:
            self._run.kill()

    def _give_up(self) -> None:
        with self._ending:
            if self.is_stuck or self._outcome is not None:
                return
            self.output.write(_STUCK)
            self._runtime.stuck_functions.add(self.execution)
            self.is_stuck = True
        frames = traceback.walk_stack(sys._current_frames().get(self._thread_id))
        stack = [f"{frame.f_code.co_filename}:{line}" for frame, line in frames][::-1]
        self._runtime.log.warning("stuck_function", **self._log_fields(), stack=stack)

    def _may_end(self) -> bool:
        return self._disowned or stuck_functions.may_end(
            self._rules, self.execution, cancelled=self._cancelled
        )

    def _log_fields(self) -> dict[str, object]:
        execution = self.execution
        return {
            "job": execution.job_id,
            "job_name": execution.job_name,
            "execution": execution.id,
            "attempt": execution.attempt,
        }

    def _share(self, share: float) -> float:
        since, seconds = self._lease
        return since + seconds * share
