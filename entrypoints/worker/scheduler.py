"""Firing schedules, ending the waits whose time has come, and finishing reviews."""

from oncegate.entrypoints.worker.service import POLL, Service
from oncegate.ports import topics
from oncegate.usecases.jobs import schedules
from oncegate.usecases.runs import reviews, timers


class Scheduler(Service):
    name = "fire"
    wakes_on = topics.SCHEDULES, topics.TIMERS

    def step(self) -> float:
        store = self._runtime.store
        slot, timer = store.read(schedules.seconds_until_due), store.read(timers.seconds_until_due)
        edited = store.read(reviews.pending)[:1]
        for tenant, job_id in edited:
            store.write(reviews.advance, tenant, job_id)
        if slot != 0 and timer != 0 and not edited:
            return min(slot or POLL, timer or POLL, POLL)
        done = store.write(schedules.fire_due, self._runtime.calendar) if slot == 0 else 0
        done += store.write(timers.release_due) if timer == 0 else 0
        return 0 if done else 0.01  # With nothing done, another worker has taken what was due.
