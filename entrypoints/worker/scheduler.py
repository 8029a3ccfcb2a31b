"""Firing schedules."""

from oncegate.entrypoints.worker.service import POLL, Service
from oncegate.usecases import schedules


class Scheduler(Service):
    name = "fire"

    def step(self) -> float:
        store = self._runtime.store
        pause = store.read(schedules.seconds_until_due)
        if pause == 0:
            return 0 if store.write(schedules.fire_due, self._runtime.calendar) else 0.01
        return min(pause or POLL, POLL)
