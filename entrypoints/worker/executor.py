"""Claiming executions and running them, `concurrency` at a time.

One thread talks to the store. Another enforces timeouts and leases, and never waits for the store,
so a database that hangs cannot keep a run alive. Each attempt is performed on a thread of its own.
"""

import os
import secrets
import socket
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial

from oncegate.domain.queue.turns import Turns
from oncegate.domain.runs.output import NewOutput
from oncegate.domain.values import replace
from oncegate.entrypoints.bootstrap import runners
from oncegate.entrypoints.runtime import Runtime
from oncegate.entrypoints.worker.attempt import GRACE, STUCK_AFTER, Attempt
from oncegate.entrypoints.worker.finishes import WaitingFinishes
from oncegate.entrypoints.worker.identity import claimant_of
from oncegate.entrypoints.worker.presence import Presence
from oncegate.entrypoints.worker.spare_slot import SpareSlot
from oncegate.entrypoints.worker.threads import JobThreads, spawn
from oncegate.ports import topics
from oncegate.ports.runner import Runner
from oncegate.ports.store import DiskFull
from oncegate.ports.transaction import Tx
from oncegate.usecases.workers import attempts, backlogs
from oncegate.usecases.workers.attempts import AttemptUpdate, CheckInResult, Claimed

TICK = 0.05
"""Seconds between two looks at the attempts that run."""
CANCEL_CHECK = 0.1
IDLE = 1.0
"""The longest sleep, in case a process died between making work ready and announcing it."""
AFTER_FAILURE = 0.25


class Executor:
    seeks_work = True
    """Whether it fills its free slots with whatever is ready."""

    def __init__(self, runtime: Runtime, runner: Runner | None = None) -> None:
        self._runtime = runtime
        self._name = f"{socket.gethostname()}:{os.getpid()}:{secrets.token_hex(2)}"
        self._runner = runner or runners.runner(
            runtime.decorated.functions, runtime.setup.run_as, runtime.host_loop
        )
        self._attempts: tuple[Attempt, ...] = ()  # replaced whole, because other threads read it
        self._threads = JobThreads()
        self._turns = Turns()
        self._presence = Presence(runtime, self._name)
        self._wake = threading.Event()
        self._has_attempts = threading.Event()  # the enforcer sleeps while this is clear
        self._draining = self._stopped = False
        self._next_cancel_check = 0.0
        self._changing = threading.Lock()  # Attempts also begin on the spare slot's thread.
        self._spare = SpareSlot(runtime.store, self._claim_one, self._begin_lent, self._wake.set)
        self._finishes = WaitingFinishes(self._report, self._wake.set)
        runtime.metrics.gauge(
            "stuck_functions",
            "Python jobs that still run here after their timeout or cancellation.",
            runtime.stuck_functions.count,
        )

    def start(self) -> None:
        self._presence.start()
        self._runtime.write_start = self._spare.write_async
        self._thread = spawn("executor", self.run)

    def stop(self, drain: float | None = None) -> None:
        """Claim no more, wait *drain* seconds for what runs, and then stop that too."""
        self._draining = True
        self._spare.withdraw()
        self._wake.set()
        self._presence.stop()
        self._thread.join(self._runtime.settings.drain.total_seconds() if drain is None else drain)
        for attempt in self._attempts:
            attempt.shut_down()
        self._thread.join(GRACE + STUCK_AFTER + 1)
        self._stopped = True  # what is left cannot be stopped, and its lease will run out

    def run(self, *, until_idle: bool = False) -> None:
        with ExitStack() as cleanup:
            cleanup.callback(self._close)
            if self.seeks_work:
                cleanup.callback(self._runtime.store.subscribe(self._wake.set, topics.WORK))
            spawn("enforcer", self._enforce)
            while not self._stopped and self._has_duties():
                self._wake.clear()
                try:
                    pause = self._step()
                except Exception as error:
                    if until_idle:
                        raise
                    self._runtime.log.failure("worker", error)
                    time.sleep(AFTER_FAILURE)
                    continue
                if pause and until_idle and not self._attempts:
                    break
                if pause:
                    self._wake.wait(min(pause, TICK) if self._attempts else pause)

    def _has_duties(self) -> bool:
        self._spare.withdraw()  # The step that follows may fill the slot itself.
        return self._spare.is_lent or bool(self._attempts) or not self._draining

    def _step(self) -> float:
        """Report on the attempts and claim new ones. Returns the seconds until the next step."""
        runtime, now = self._runtime, time.monotonic()
        self._check_cancellations(now)
        self._collect_finishes(now)
        updates = {
            each: update
            for each in self._attempts
            if (update := each.heartbeat(now) if each in self._finishes else each.update(now))
        }
        free = self._free_slots(updates)
        if not updates:
            claimant = claimant_of(runtime, self._name)
            pause = runtime.store.read(backlogs.seconds_until_due, claimant) if free else None
            if pause != 0:
                if free and not self._draining:
                    self._spare.offer()
                return min(pause or IDLE, IDLE)
        try:
            result = self._write(updates, free)
        except Exception:
            if not (updates and self._report_separately(updates, now)):
                raise
            updates = {}
            result = self._write(updates, self._free_slots(updates))
        self._settle(updates, result, now)
        reported = any(each.execution.tenant not in result.busy for each in updates)
        # Neither is true when another worker was quicker to claim, or a report was refused.
        return 0 if result.claimed or reported else TICK

    def _collect_finishes(self, now: float) -> None:
        for updates, answer in self._finishes.collect():
            if error := answer.exception():  # The next check-in has them again.
                self._runtime.log.failure("report", error)
            else:
                for attempt, update in updates.items():
                    self._after_update(attempt, update, answer.result(), now)

    def _report_separately(self, updates: dict[Attempt, AttemptUpdate], now: float) -> bool:
        """So that a report which the store refuses fails no other. Says if any was stored."""
        any_stored = False
        for attempt, update in updates.items():
            for form in _forms(update):
                try:
                    result = self._write({attempt: form}, 0)
                except Exception as error:
                    self._runtime.log.failure("report", error, execution=attempt.execution.id)
                    if isinstance(error, DiskFull):
                        self._report_if_cancelled(attempt, now)
                        break
                else:
                    self._settle({attempt: form}, result, now)
                    any_stored = True
                    break
        return any_stored

    def _report_if_cancelled(self, attempt: Attempt, now: float) -> None:
        if update := attempt.cancelled_end(now):
            store, policy = self._runtime.store, self._runtime.policy
            result = store.write(attempts.report_cancelled, self._name, policy, update)
            self._after_update(attempt, update, result, now)

    def _report(self, updates: Sequence[AttemptUpdate]) -> CheckInResult:
        return self._runtime.store.write(attempts.report, self._name, self._runtime.policy, updates)

    def _write(self, updates: dict[Attempt, AttemptUpdate], free: int) -> CheckInResult:
        runtime, claimant = self._runtime, claimant_of(self._runtime, self._name)
        return runtime.store.write(
            attempts.check_in, claimant, runtime.policy, list(updates.values()), free, self._turns
        )

    def _settle(
        self, updates: dict[Attempt, AttemptUpdate], result: CheckInResult, asked_at: float
    ) -> None:
        self._turns = result.turns
        for attempt, update in updates.items():
            execution = update.execution
            if execution.tenant not in result.busy and attempt not in self._finishes:
                self._after_update(attempt, update, result, asked_at)
            elif (execution.id, execution.attempt) in result.stored:  # It was only renewed.
                renewal = replace(update, printed=NewOutput.of(b""), outcome=None)
                self._after_update(attempt, renewal if update.outcome else update, result, asked_at)
        for claimed in result.claimed:
            self._begin(claimed, result, asked_at)
        for tenant in result.busy:
            self._finishes.add(tenant, updates)

    def _claim_one(self, tx: Tx) -> CheckInResult:
        claimant = claimant_of(self._runtime, self._name)
        return attempts.claim_next(tx, claimant, self._runtime.policy, self._turns)

    def _begin_lent(self, result: CheckInResult, asked_at: float) -> None:
        try:
            if not self._stopped:  # Otherwise nothing would enforce its lease.
                self._settle({}, result, asked_at)
        except Exception as error:
            self._runtime.log.failure("worker", error)

    def _free_slots(self, updates: dict[Attempt, AttemptUpdate]) -> int:
        """An attempt gives its slot up when it ends, or when its function is stuck."""
        if self._draining or not self.seeks_work:
            return 0
        ending = {attempt for attempt, update in updates.items() if update.outcome is not None}
        lent = self._spare.is_lent  # Read first, or a loan that becomes an attempt is missed.
        ending.update(each for each in self._attempts if each in self._finishes)
        busy = sum(not (each.is_stuck or each in ending) for each in self._attempts)
        return max(self._runtime.settings.concurrency - busy - lent, 0)

    def _after_update(
        self, attempt: Attempt, update: AttemptUpdate, result: CheckInResult, asked_at: float
    ) -> None:
        attempt.output.stored(update.printed)
        stored = result.stored.get((update.execution.id, update.execution.attempt))
        if update.outcome is not None:
            with self._changing:
                self._attempts = tuple(other for other in self._attempts if other is not attempt)
            attempt.log_end(update.outcome, stored=stored is not None)
        elif stored is not None and stored.lease_ends_at is not None:
            attempt.leased(asked_at, stored.lease_ends_at - result.now)
        else:
            attempt.disown()

    def _begin(self, claimed: Claimed, result: CheckInResult, asked_at: float) -> Attempt:
        attempt = Attempt(claimed, self._runner, self._runtime)
        attempt.leased(asked_at, (claimed.execution.lease_ends_at or result.now) - result.now)
        with self._changing:
            self._threads.reserve()  # if this fails, the attempt's lease must not be renewed
            if not self._attempts:  # A look at once would only delay the start.
                self._next_cancel_check = asked_at + CANCEL_CHECK
            self._attempts += (attempt,)
        if not self._has_attempts.is_set():
            self._has_attempts.set()
        self._threads.submit(partial(self._perform, attempt))
        return attempt

    def _perform(self, attempt: Attempt) -> None:
        try:
            attempt.perform()
        except Exception as error:
            self._runtime.log.failure("worker", error, execution=attempt.execution.id)
        self._wake.set()

    def _check_cancellations(self, now: float) -> None:
        if self._attempts and now >= self._next_cancel_check:
            self._next_cancel_check = now + CANCEL_CHECK
            cancelling = self._runtime.store.read(lambda tx: tx.queue.held_by(self._name))
            for attempt in self._attempts:
                if cancelling.get(attempt.execution.id):
                    attempt.cancel()

    def _enforce(self) -> None:
        while not self._stopped and self._has_attempts.wait():
            time.sleep(TICK)
            self._has_attempts.clear()
            for attempt in self._attempts:
                self._has_attempts.set()
                try:
                    attempt.enforce(time.monotonic())
                except Exception as error:  # The other attempts' timeouts must still hold.
                    self._runtime.log.failure("enforce", error, execution=attempt.execution.id)

    def _close(self) -> None:
        self._stopped = True
        self._has_attempts.set()
        self._spare.close()
        self._finishes.close()
        self._threads.close()
        self._runner.close()


def _forms(update: AttemptUpdate) -> Iterator[AttemptUpdate]:
    """The update, and then the same in ASCII, for a database whose encoding lacks its reason."""
    yield update
    if update.outcome and update.outcome.reason and not update.outcome.reason.isascii():
        reason = update.outcome.reason.encode("ascii", "backslashreplace").decode()
        yield replace(update, outcome=replace(update.outcome, reason=reason))
