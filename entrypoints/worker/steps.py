"""Moving on the workflows that a commit had to leave: to match a pattern, or to stay short."""

import time
from collections import deque

from oncegate.entrypoints.runtime import Runtime
from oncegate.entrypoints.worker.service import Service
from oncegate.ports import topics
from oncegate.usecases.workflows import workflows

IDLE = 2.0
"""The longest sleep, in case an announcement was lost."""
REST, SHORTEST_REST, LONGEST_REST = 3, 0.005, 0.25
"""After a turn it rests three times as long as the turn took, within these bounds in seconds, so
that most triggers find the database and the interpreter free."""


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
        # Its own commit announces the work that is left, and that must not end the rest.
        rest = max(REST * (time.monotonic() - began), SHORTEST_REST)
        self._stopping.wait(min(rest, LONGEST_REST))
        return 0

    def resume_some(self) -> bool:
        """Take the next turn, and return whether there was one."""
        runtime = self._runtime
        self._turns = self._turns or deque(runtime.store.read(workflows.deferred))
        if not self._turns:
            return False
        workflows.resume(runtime.store, runtime.patterns, *self._turns.popleft())
        return True
