"""Sending what waits in the outbox."""

import threading
import time

from oncegate.domain.deliveries import Delivery
from oncegate.domain.receivers import Webhook
from oncegate.entrypoints.runtime import Runtime
from oncegate.entrypoints.worker.service import POLL, STOP_SECONDS, Service
from oncegate.entrypoints.worker.threads import spawn
from oncegate.usecases import deliveries

SENDERS = 16


class DeliverySender(Service):
    name = "deliver"

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._senders: list[threading.Thread] = []

    def step(self) -> float:
        store = self._runtime.store
        self._senders = [thread for thread in self._senders if thread.is_alive()]
        free = SENDERS - len(self._senders)
        if not free:
            self._senders[0].join(POLL)
            return 0
        if not store.read(deliveries.any_due):
            return POLL
        for due in store.write(deliveries.take_due, free):
            self._senders.append(spawn("sender", self._send, *due))
        return 0.01

    def stop(self) -> None:
        deadline = time.monotonic() + STOP_SECONDS
        super().stop()
        for thread in self._senders:
            thread.join(max(deadline - time.monotonic(), 0))

    def _send(self, delivery: Delivery, webhook: Webhook) -> None:
        runtime = self._runtime
        try:
            if not deliveries.deliver(runtime.store, runtime.notifier, delivery, webhook):
                runtime.log.warning(
                    "webhook_failed", execution=delivery.execution_id, id=delivery.id
                )
        except Exception as error:
            runtime.log.failure(self.name, error)
