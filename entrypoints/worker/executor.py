"""Claiming executions and running them, `concurrency` at a time.

One thread talks to the store. Another enforces timeouts and leases, and never waits for the store,
so a database that hangs cannot keep a run alive.
"""

import os
import secrets
import socket
import threading
import time
from queue import SimpleQueue

from oncegate.domain.executions import Execution, Status
from oncegate.domain.turns import Turns
from oncegate.entrypoints.bootstrap import runners
from oncegate.entrypoints.runtime import Runtime
from oncegate.entrypoints.worker.attempt import GRACE, Attempt
from oncegate.entrypoints.worker.identity import claimant_of
from oncegate.entrypoints.worker.presence import Presence
from oncegate.entrypoints.worker.threads import spawn
from oncegate.usecases import attempts, queue

TICK, IDLE, AFTER_FAILURE = 0.05, 1.0, 0.25


class Executor:
    seeks = True
    """Whether it fills its free slots with whatever is due."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._name = f"{socket.gethostname()}:{os.getpid()}:{secrets.token_hex(2)}"
        self._runner = runners.runner(runtime.decorated.functions)
        self._attempts: list[Attempt] = []
        self._waiting: SimpleQueue[Attempt | None] = SimpleQueue()
        self._slots = 0
        self._turns = Turns()
        self._presence = Presence(runtime, self._name)
        self._wake, self._occupied = threading.Event(), threading.Event()
        self._draining = self._stopped = False
        self._next_cancel_check = 0.0

    def start(self) -> None:
        self._thread = spawn("executor", self.run)
        self._presence.start()

    def stop(self, drain: float | None = None) -> None:
        self._draining = True
        self._wake.set()
        self._presence.stop()
        self._thread.join(self._runtime.settings.drain.total_seconds() if drain is None else drain)
        for attempt in self._attempts:
            attempt.interrupt(Status.LOST, "Its worker shut down before it ended.")
        self._thread.join(GRACE + 2)
        self._stopped = True  # what is left cannot be stopped; its lease will run out

    def run(self, *, until_idle: bool = False) -> None:
        unsubscribe = self._runtime.store.subscribe(self._wake.set) if self.seeks else lambda: None
        spawn("enforcer", self._enforce)
        try:
            while not self._stopped and (self._attempts or not self._draining):
                self._wake.clear()
                try:
                    pause = self._turn()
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
        finally:
            self._stopped = True
            self._occupied.set()
            unsubscribe()
            for _ in range(self._slots):
                self._waiting.put(None)
            self._runner.close()

    def _turn(self) -> float:
        """Do what there is to do, and say how many seconds the next turn can wait."""
        runtime, now = self._runtime, time.monotonic()
        self._heed_cancellations(now)
        news = {attempt: item for attempt in self._attempts if (item := attempt.news(now))}
        running = len(self._attempts) - sum(item.outcome is not None for item in news.values())
        free = 0 if self._draining or not self.seeks else runtime.settings.concurrency - running
        claimant = claimant_of(runtime, self._name)
        if not news:
            pause = runtime.store.read(queue.seconds_until_due, claimant) if free else None
            if pause != 0:
                return min(pause or IDLE, IDLE)
        result = runtime.store.write(
            attempts.check_in, claimant, runtime.policy, list(news.values()), free, self._turns
        )
        self._turns = result.turns
        for attempt, item in news.items():
            self._settle(attempt, item, result, now)
        for claimed in result.claimed:
            self._begin(Attempt(claimed, self._runner), result, now)
        # With nothing gained, what was due is another worker's by now; or it will wake us.
        return 0 if result.claimed or news else TICK

    def _settle(
        self,
        attempt: Attempt,
        news: attempts.AttemptUpdate,
        result: attempts.CheckInResult,
        at: float,
    ) -> None:
        attempt.output.stored(news.printed)
        stands = result.stored.get((news.execution.id, news.execution.attempt))
        if news.outcome is not None:
            self._attempts = [other for other in self._attempts if other is not attempt]
            self._log(news.execution, news.outcome.status if stands else "lease_lost")
        elif stands is not None and stands.lease_ends_at is not None:
            attempt.leased(at, stands.lease_ends_at - result.now)
        else:
            attempt.disown()

    def _begin(self, attempt: Attempt, result: attempts.CheckInResult, at: float) -> None:
        if self._slots <= len(self._attempts):
            spawn("slot", self._perform)  # first: should it fail, the attempt must not be held
            self._slots += 1
        attempt.leased(at, (attempt.execution.lease_ends_at or result.now) - result.now)
        self._attempts = [*self._attempts, attempt]  # never changed in place: other threads read it
        if not self._occupied.is_set():
            self._occupied.set()
        self._waiting.put(attempt)

    def _heed_cancellations(self, now: float) -> None:
        if self._attempts and now >= self._next_cancel_check:
            self._next_cancel_check = now + 2 * TICK
            cancelling = self._runtime.store.read(lambda tx: tx.queue.held_by(self._name))
            for attempt in self._attempts:
                if cancelling.get(attempt.execution.id):
                    attempt.interrupt(Status.CANCELLED, "Cancelled while it ran.")

    def _perform(self) -> None:
        while attempt := self._waiting.get():
            attempt.perform()
            self._wake.set()

    def _enforce(self) -> None:
        while self._occupied.wait() and not self._stopped:
            time.sleep(TICK)
            self._occupied.clear()
            for attempt in self._attempts:
                self._occupied.set()
                attempt.enforce(time.monotonic())
            if self._stopped:
                return

    def _log(self, execution: Execution, code: str) -> None:
        ids = {"job": execution.job_id, "execution": execution.id, "attempt": execution.attempt}
        self._runtime.log.info("attempt", **ids, code=code)
