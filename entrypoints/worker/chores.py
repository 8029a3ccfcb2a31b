"""What every worker does beside running jobs. Each step says how long the next may wait."""

import threading
import time
from collections.abc import Callable

from oncegate.domain.deliveries import Delivery
from oncegate.domain.jobs import Webhook
from oncegate.entrypoints.bootstrap import Core
from oncegate.entrypoints.worker.threads import spawn
from oncegate.usecases import attempts, deliveries, retention, schedules

POLL = 0.25
PURGE_EVERY = 30.0
COURIERS = 16


class Chores:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []
        self._couriers: list[threading.Thread] = []

    def start(self) -> None:
        steps = self.fire, self.expire, self.deliver, self.purge
        self._threads = [spawn(step.__name__, self._repeat, step) for step in steps]

    def stop(self) -> None:
        self._stopping.set()
        deadline = time.monotonic() + 2  # a delivery that is cut off is sent again
        for thread in (*self._threads, *self._couriers):
            thread.join(max(deadline - time.monotonic(), 0))

    def fire(self) -> float:
        store = self._core.store
        pause = store.read(schedules.seconds_until_due)
        if pause == 0:
            return 0 if store.write(schedules.fire_due, self._core.calendar) else 0.01
        return min(pause or POLL, POLL)

    def expire(self) -> float:
        store = self._core.store
        for execution_id in (overdue := store.read(attempts.overdue)):
            if lost := store.write(attempts.expire, execution_id):
                self._core.log.warning("lease_expired", job=lost.job_id, execution=lost.id)
        return 0 if overdue else 2 * POLL

    def deliver(self) -> float:
        store = self._core.store
        self._couriers = [thread for thread in self._couriers if thread.is_alive()]
        free = COURIERS - len(self._couriers)
        if not free:
            self._couriers[0].join(POLL)
            return 0
        if not store.read(deliveries.any_due):
            return POLL
        for due in store.write(deliveries.take_due, free):
            self._couriers.append(spawn("courier", self._send, *due))
        return 0.01

    def purge(self) -> float:
        core = self._core
        return 0.01 if retention.purge(core.store, core.blobs, core.policy) else PURGE_EVERY

    def _send(self, delivery: Delivery, webhook: Webhook) -> None:
        core = self._core
        try:
            if not deliveries.deliver(core.store, core.courier, delivery, webhook):
                core.log.warning("webhook_failed", execution=delivery.execution_id, id=delivery.id)
        except Exception as error:
            core.log.failure("deliver", error)

    def _repeat(self, step: Callable[[], float]) -> None:
        pause = 0.0
        while not self._stopping.wait(pause):
            try:
                pause = step()
            except Exception as error:
                self._core.log.failure(step.__name__, error)
                pause = 1.0
