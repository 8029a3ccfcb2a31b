"""One attempt in this process. It feeds events to `AttemptState`, and makes the run obey it."""

import sys
import threading
import time
import traceback
import weakref
from collections.abc import Callable

from oncegate.domain.runs.executions import TRIED, Status
from oncegate.domain.workers.attempt_state import AttemptState
from oncegate.entrypoints.executor.output_buffer import OutputBuffer
from oncegate.entrypoints.executor.transfers import SourceTransfers
from oncegate.entrypoints.stuck_functions import StuckFunctions
from oncegate.ports.runner import Runner
from oncegate.ports.telemetry import Log
from oncegate.ports.work import Ack, Assignment, FileSource, Report

_STUCK = b"[oncegate: the function did not stop, and still runs in its worker]\n"


class Attempt:
    def __init__(
        self,
        work: Assignment,
        asked_at: float,
        runner: Runner,
        source: FileSource,
        log: Log,
        stuck: StuckFunctions,
    ) -> None:
        task = work.task
        self.key = task.execution_id, task.attempt
        self.state = AttemptState(work.limits, time.monotonic(), work.lease, asked_at)
        self.over = threading.Event()
        """Set when the source needs no more reports on this attempt."""
        self._work, self._log, self._stuck = work, log, stuck
        self._facts: dict[str, object] = {
            "job": work.job_id,
            "job_name": task.job_name,
            "execution": task.execution_id,
            "attempt": task.attempt,
        }
        self._lock, self._thread_id = threading.Lock(), 0
        self._output = OutputBuffer(work.output_limit)
        # A cycle would keep each attempt, and its secrets, until the garbage collector runs.
        attempt = weakref.proxy(self)
        transfers = SourceTransfers(
            source,
            self.key,
            lambda: attempt.handle(AttemptState.store_files),
            lambda: attempt.state.must_give_up_files(time.monotonic()),
        )
        self._run = runner.prepare(task, self._output.write, transfers)
        self._run.allow_until(self.state.deadline)

    def perform(self) -> None:
        self._thread_id, returned = threading.get_ident(), None
        try:
            returned = self._run.perform()
        except Exception as error:
            self._log.failure("attempt", error, **self._facts)
            self._run.kill()
        finally:  # An attempt without an outcome would have its lease renewed for ever.
            with self._lock:
                self.state = self.state.end(returned)
        if self.state.stuck:
            self._stuck.remove(self.key)
            self._log.info("stuck_function_returned", **self._facts)

    def handle(self, event: Callable[[AttemptState, float], AttemptState]) -> None:
        """Apply an event of `AttemptState` now, and stop or kill the run as the new state says."""
        with self._lock:
            old, new = self.state, event(self.state, time.monotonic())
            if new.stuck and not old.stuck:
                self._note_stuck()
            self.state = new
        if new.interruption and not old.interruption:
            self._run.stop()
        if new.must_kill:
            self._run.kill()

    def report(self, now: float) -> Report | None:
        state, output = self.state, self._output  # The output is whole once there is an outcome.
        if not state.must_report(now, output.has_unsaved):
            return None
        more = output.has_backlog and not state.disowned
        offset = self._work.output_offset + output.offset
        within_lease = state.within_lease(now)
        return Report(*self.key, offset, output.news(), state.outcome, more, within_lease)

    def last_reports(self) -> list[Report]:
        """All that the source has yet to store of a finished attempt."""
        output, reports = self._output.copy(), list[Report]()
        while not reports or reports[-1].more_output:
            offset, more = self._work.output_offset + output.offset, output.has_backlog
            reports.append(Report(*self.key, offset, output.news(), self.state.result, more))
            output.stored(reports[-1].printed)
        return reports

    def acknowledge(self, report: Report, ack: Ack, asked_at: float) -> None:
        self._output.stored(report.printed)
        if lease := ack.lease:
            self.handle(lambda state, _: state.renew(lease, asked_at))
            self._run.allow_until(self.state.deadline)
        elif report.outcome is None:
            self.handle(AttemptState.disown)
        else:  # The reason is not logged, because an exception's text may hold a secret.
            self.over.set()
            code = report.outcome.status if ack.ended else "lease_lost"
            is_expected = ack.polls or code in (Status.SUCCESS, Status.CANCELLED)
            log = self._log.info if is_expected else self._log.warning
            log("attempt", **self._facts, code=TRIED if ack.polls else code)

    def _note_stuck(self) -> None:
        self._output.write(_STUCK)
        self._stuck.add(self.key, self._work.job_id)
        frames = traceback.walk_stack(sys._current_frames().get(self._thread_id))
        stack = [f"{frame.f_code.co_filename}:{line}" for frame, line in frames][::-1]
        self._log.warning("stuck_function", **self._facts, stack=stack)
