"""Moving on what waits: schedules, timers, reviews, and deferred workflows."""

import time
from collections import deque

from oncegate.entrypoints.housekeeping.service import POLL, Service
from oncegate.entrypoints.runtime import Runtime
from oncegate.ports import topics
from oncegate.usecases.jobs import schedules
from oncegate.usecases.runs import reviews, timers
from oncegate.usecases.workflows import workflows

IDLE = 2.0
"""The longest sleep, in case an announcement was lost."""
REST, SHORTEST_REST, LONGEST_REST = 3, 0.005, 0.25
"""After a turn, the service rests three times as long as the turn took, within these bounds in
seconds, so that most triggers find the database and the interpreter free."""


class Scheduler(Service):
    name = "fire"
    wakes_on = topics.SCHEDULES, topics.TIMERS

    def step(self) -> float:
        store = self._runtime.store
        slot, timer = store.read(schedules.seconds_until_due), store.read(timers.seconds_until_due)
        if changed := store.read(reviews.next_tenant):
            store.write(reviews.advance_next, changed)
        if slot != 0 and timer != 0 and not changed:
            return min(slot or POLL, timer or POLL, POLL)
        if slot == 0:
            store.read(schedules.load_holidays, self._runtime.calendar)
        done = store.write(schedules.fire_due, self._runtime.calendar) if slot == 0 else 0
        done += store.write(timers.release_due) if timer == 0 else 0
        return 0 if done else 0.01  # With nothing done, another worker has taken what was due.


class StepStarter(Service):
    """Gives each tenant that has deferred workflows one commit, in turn."""

    name = "steps"
    wakes_on = (topics.WORKFLOWS,)

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._turns: deque[list[str]] = deque()

    def step(self) -> float:
        began = time.monotonic()
        if not self.resume_some():
            return IDLE
        self.rest(min(max(REST * (time.monotonic() - began), SHORTEST_REST), LONGEST_REST))
        return 0

    def resume_some(self) -> bool:
        """Take the next turn, and return whether there was one."""
        runtime = self._runtime
        self._turns = self._turns or deque(runtime.store.read(workflows.deferred))
        if not self._turns:
            return False
        workflows.resume(runtime.store, runtime.patterns, *self._turns.popleft())
        return True
