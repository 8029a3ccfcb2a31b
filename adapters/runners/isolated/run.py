"""One attempt of an isolated job, as the worker sees it.

A timeout or a cancellation sends SIGTERM to the child and all that it has started, and later
SIGKILL. If the worker dies or its lease runs out, the guardian sends SIGKILL. A child that was
signalled is never used again.
"""

import os
import select
import sys
import time
from collections.abc import Callable
from contextlib import suppress

from oncegate.adapters.outbound.outcomes import OVERDUE, Failure
from oncegate.adapters.outbound.shortage import outlasting_shortage
from oncegate.adapters.runners.isolated.children import Child, Children
from oncegate.adapters.runners.isolated.program import Request
from oncegate.adapters.runners.isolated.references import Reference
from oncegate.adapters.runners.masked_output import MaskedOutput
from oncegate.adapters.runners.meter import Meter
from oncegate.adapters.runners.process_run import ProcessRun, signal_name
from oncegate.adapters.runners.tree import Tree
from oncegate.domain.jobs.targets import Python
from oncegate.domain.messages import message
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.ports.current import CurrentAttempt
from oncegate.ports.runner import Task

_POLL = 0.25
_PIPE_SIZE = 1 << 20  # at least what a pipe holds, so that one read empties it


class IsolatedRun(ProcessRun):
    def __init__(
        self,
        task: Task,
        find: Callable[[], Python | Reference],
        attempt: CurrentAttempt,
        output: MaskedOutput,
        children: Children,
    ) -> None:
        super().__init__()
        self._task = task
        self._job = task.tenant, task.job_name, task.target
        self._find = find
        self._attempt = attempt
        self._output = output
        self._children = children
        self._child: Child | None = None  # set only while the child may be signalled

    def perform(self) -> Outcome:
        try:
            request = Request(self._find(), self._task.arguments, self._attempt, sys.argv)
            child = outlasting_shortage(self._take, self._require_wanted, self._output.note)
            return self._run(child, request)
        except Failure as failure:
            return failure.outcome
        except Exception as error:  # its text could quote the environment
            kind = type(error).__name__
            reason = message(
                "isolated_error", "The job's process could not run: %(error)s.", error=kind
            )
            return Outcome(Status.FAILED, reason)

    def _running(self) -> Tree | None:
        return self._child.tree if self._child else None

    def _guard(self) -> None:
        if self._child:
            self._child.guard(self._deadline)

    def _take(self) -> Child:
        child = self._children.take(self._job)
        try:
            with self._lock:
                self._require_wanted()
                child.guard(self._deadline)
                self._child = child
        except BaseException:
            child.end()
            raise
        return child

    def _run(self, child: Child, request: Request) -> Outcome:
        outcome, meter = None, Meter(child.process.pid, self._task.memory, self._pids)
        try:
            meter.forget_past()
            with suppress(EOFError, ConnectionError):  # the child has died
                child.connection.send(request)
                outcome = self._await_answer(child, meter)
            meter.sample()
            self._await_stopped_processes(child)
            self._relay(child)
        finally:
            with self._lock:
                self._child = None
            # Memory that a child keeps would count against the limit of its next attempt.
            if outcome is None or self._stopped or self._overdue or meter.is_near_limit:
                # A dying child may close its socket before its exit status is settled.
                child.end(patience=_POLL)
            else:
                self._children.give_back(self._job, child)
        return meter.add_to(outcome or self._death(child.process.returncode))

    def _await_answer(self, child: Child, meter: Meter) -> Outcome | None:
        poller = select.poll()
        poller.register(child.output, select.POLLIN)
        poller.register(child.connection, select.POLLIN)
        # The process itself is watched too, because its forks may hold the socket open.
        while child.process.poll() is None:
            ready = dict(poller.poll(meter.pause * 1000))
            if child.connection.fileno() in ready:
                answer: Outcome = child.connection.recv()
                return answer
            if ready and not self._relay(child):
                poller.unregister(child.output)
            if meter.must_kill():
                self.kill()
        return None

    def _await_stopped_processes(self, child: Child) -> None:
        """What the job has started gets the same time between SIGTERM and SIGKILL as it does."""
        if self._stopped:
            child.connection.close()  # a child that has answered exits on this
        while self._stopped and not self._killed:
            with self._lock:
                if not child.tree.alive():
                    return
            self._relay(child)
            time.sleep(0.02)

    def _relay(self, child: Child) -> bool:
        """Pass on what the child has printed, and say whether there was anything."""
        with suppress(BlockingIOError):
            if data := os.read(child.output, _PIPE_SIZE):
                self._output.write(data)
                return True
        return False

    def _death(self, code: int) -> Outcome:
        """The function never returned, so even an exit code of 0 is a failure."""
        if code >= 0:
            reason = message(
                "isolated_exited",
                "The job's process exited with code %(code)s before its function returned.",
                code=code,
            )
        elif self._overdue:
            reason = OVERDUE
        else:
            name = signal_name(code)
            reason = message(
                "isolated_killed", "The job's process was ended by %(signal)s.", signal=name
            )
        return Outcome(Status.FAILED, reason, code)
