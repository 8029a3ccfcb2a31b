"""The executor claims attempts from a `WorkSource` and runs them, `concurrency` at a time.

One thread talks to the source. Another enforces timeouts and leases and never waits for the source,
so a database that hangs cannot keep a run alive. Each attempt runs on a thread of its own.
This package imports nothing of the database, the server or `Runtime`.
"""

import math
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from importlib.metadata import version
from typing import Protocol

from oncegate.domain.workers.attempt_state import GRACE, STUCK_AFTER, AttemptState
from oncegate.domain.workers.workers import REPORT_EVERY
from oncegate.entrypoints.executor.attempt import Attempt
from oncegate.entrypoints.executor.spooler import Spooler
from oncegate.entrypoints.executor.threads import JobThreads, spawn
from oncegate.entrypoints.stuck_functions import StuckFunctions
from oncegate.ports.runner import Runner
from oncegate.ports.spool import Spool
from oncegate.ports.telemetry import Log
from oncegate.ports.work import Assignment, CheckIn, Presence, Report, WorkSource

TICK = 0.05
"""Seconds between two checks of the running attempts."""
GATHER = 0.002
"""Seconds to wait for new attempts to end, so that one check-in reports all the short ones."""
AFTER_FAILURE = 0.25


class Delegate(Protocol):
    """Something else that runs some of an executor's attempts, in the executor's slots."""

    @property
    def busy(self) -> int:
        """How many slots it uses."""

    def take(self, work: Assignment, asked_at: float, /) -> bool:
        """Whether it has taken the attempt over."""


class Executor:
    def __init__(
        self,
        source: WorkSource,
        runner: Runner,
        log: Log,
        stuck: StuckFunctions,
        concurrency: int,
        spool: Spool | None = None,
    ) -> None:
        self._source, self._runner, self._log, self._stuck = source, runner, log, stuck
        self._concurrency, self._spooler = concurrency, Spooler(spool, log) if spool else None
        self.delegate: Delegate | None = None
        self._attempts: tuple[Attempt, ...] = ()  # Replaced whole, because other threads read it.
        self._lock, self._threads = threading.Lock(), JobThreads()
        self._wake, self._has_attempts = threading.Event(), threading.Event()
        self.draining = self._stopped = self._can_lend = self._lent = False
        self._announce_at = math.inf

    def start(self) -> None:
        self._announce_at, self._version = 0, version("oncegate")
        self._thread = spawn("executor", self.run)

    @property
    def has_ended(self) -> bool:
        return not self._thread.is_alive()

    @property
    def has_spooled_all(self) -> bool:
        """Whether every attempt has finished, and would lose nothing if this process ended."""
        spooler = self._spooler
        return spooler is not None and all(map(spooler.has_all_of, self._attempts))

    def wake(self) -> None:
        self._wake.set()

    def claim_no_more(self) -> None:
        self.draining = True
        self._wake.set()

    def stop(self, drain: float, can_report: Callable[[], bool] = lambda: True) -> None:
        """Claim no more, wait *drain* seconds for the running attempts, and then stop them."""
        self.claim_no_more()
        self._thread.join(drain)
        for attempt in self._attempts:
            attempt.handle(AttemptState.shut_down)
        until = time.monotonic() + GRACE + STUCK_AFTER + 1
        while not self.has_ended and time.monotonic() < until:
            if not can_report() and all(each.state.result for each in self._attempts):
                break
            self._thread.join(TICK)
        self._stopped = True  # Any attempt that is left cannot be stopped. Its lease will run out.
        self._wake.set()
        self._thread.join(1)
        if self._spooler:  # The thread may still be waiting for the source.
            self._spooler.close(self._attempts)

    def run(self, *, until_idle: bool = False) -> None:
        with ExitStack() as cleanup:
            cleanup.callback(self._close)
            cleanup.callback(self._source.subscribe(self._wake.set))
            spawn("enforcer", self._enforce)
            while self._begin_turn():
                try:
                    pause = self._check_in()
                except Exception as error:
                    if until_idle:
                        raise
                    self._log.failure("worker", error)
                    time.sleep(AFTER_FAILURE)
                    continue
                if pause and until_idle and not self._attempts:
                    break
                if pause:
                    self._wake.wait(min(pause, TICK) if self._attempts else pause)

    def begin(self, work: Assignment, asked_at: float) -> Attempt | None:
        """Run an attempt whose claim was asked for at *asked_at*. Any thread may call this.

        Returns None if the delegate has taken it.
        """
        if self.delegate and self.delegate.take(work, asked_at):
            return None
        if self._stopped:
            raise RuntimeError("The executor has stopped, so it cannot enforce a lease.")
        attempt = Attempt(work, asked_at, self._runner, self._source, self._log, self._stuck)
        with self._lock:
            self._threads.reserve()  # If this fails, the attempt's lease must not be renewed.
            self._attempts += (attempt,)
        if self._spooler and work.outlives_gate:
            self._spooler.add(attempt)
        if not self._has_attempts.is_set():
            self._has_attempts.set()
        self._threads.submit(partial(self._perform, attempt.perform))
        return attempt

    def perform(self, work: Assignment, asked_at: float) -> None:
        """`begin` an attempt, and wait until it is over or stuck."""
        attempt = self.begin(work, asked_at)
        self._wake.set()
        while attempt and not (attempt.over.wait(TICK) or attempt.state.stuck or self._stopped):
            pass

    def lend_slot(self, borrower: Callable[[], None]) -> bool:
        """If the executor sleeps with a free slot, run *borrower* in it, which may `begin` work."""
        with self._lock:
            if not self._can_lend or self._lent or self.draining:
                return False
            try:
                self._threads.reserve()
            except RuntimeError:  # The process can start no more threads.
                return False
            self._can_lend, self._lent = False, True
        self._threads.submit(partial(self._perform, borrower, is_loan=True))
        return True

    def _begin_turn(self) -> bool:
        """Stop lending and update the presence. Return whether there is still work to do."""
        self._wake.clear()
        with self._lock:
            self._can_lend = False
        draining = self.draining
        try:
            if draining and self._announce_at < math.inf:
                self._announce_at = math.inf
                self._source.leave()
            elif time.monotonic() >= self._announce_at:
                self._announce_at = time.monotonic() + REPORT_EVERY.total_seconds()
                self._source.announce(Presence(self._version, self._concurrency))
        except Exception as error:
            self._log.failure("presence", error)
        return not self._stopped and (self._lent or bool(self._attempts) or not draining)

    def _check_in(self) -> float:
        """Report on the attempts and claim new ones. Returns the seconds until the next turn."""
        now = time.monotonic()
        reports = {each: report for each in self._attempts if (report := each.report(now))}
        free = self._free_slots(reports)
        reply = self._source.check_in(
            CheckIn(tuple(reports.values()), free, len(self._attempts), self._stuck.job_ids())
        )
        acks = {(ack.execution_id, ack.attempt): ack for ack in reply.acks}
        for attempt, report in reports.items():
            if ack := acks.get(attempt.key):
                attempt.acknowledge(report, ack, now)
                if self._spooler and attempt.over.is_set():
                    self._spooler.remove(attempt.key)
        with self._lock:
            self._attempts = tuple(each for each in self._attempts if not each.over.is_set())
        for attempt in self._attempts:
            if reply.refused:
                attempt.handle(AttemptState.shut_down)
            elif attempt.key[0] in reply.cancelled:
                attempt.handle(AttemptState.cancel)
        if begun := [each for work in reply.assignments if (each := self.begin(work, now))]:
            until = time.monotonic() + GATHER
            while not all(each.state.result for each in begun):
                if (left := until - time.monotonic()) <= 0 or not self._wake.wait(left):
                    break
                self._wake.clear()
            return 0
        self._can_lend = bool(free and reply.pause and not (reports or reply.assignments))
        return reply.pause

    def _free_slots(self, reports: dict[Attempt, Report]) -> int:
        """An attempt gives up its slot with its last report, or when its function is stuck."""
        lent = self._lent  # Read first, or a loan that is becoming an attempt would be missed.
        elsewhere = self.delegate.busy if self.delegate else 0
        ending = {attempt for attempt, report in reports.items() if report.ends_attempt}
        busy = sum(not (each.state.stuck or each in ending) for each in self._attempts)
        return 0 if self.draining else max(self._concurrency - busy - lent - elsewhere, 0)

    def _perform(self, work: Callable[[], None], *, is_loan: bool = False) -> None:
        try:
            work()
        except Exception as error:
            self._log.failure("worker", error)
        if is_loan:
            self._lent = False
        if not self._wake.is_set():
            self._wake.set()

    def _enforce(self) -> None:
        while not self._stopped and self._has_attempts.wait():
            time.sleep(TICK)
            self._has_attempts.clear()
            for attempt in self._attempts:
                self._has_attempts.set()
                try:
                    attempt.handle(AttemptState.tick)
                    if self._spooler:
                        self._spooler.tick(attempt)
                except Exception as error:  # The other attempts' timeouts must still hold.
                    self._log.failure("enforce", error, execution=attempt.key[0])

    def _close(self) -> None:
        self._stopped = True
        self._has_attempts.set()
        self._threads.close()
        self._runner.close()
        if self._spooler:
            self._spooler.close(self._attempts)
