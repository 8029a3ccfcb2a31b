"""Sending what waits in the outbox."""

import threading
import time

from oncegate.domain.alerts.deliveries import Destination
from oncegate.domain.jobs.receivers import Receiver
from oncegate.entrypoints.executor.threads import spawn
from oncegate.entrypoints.housekeeping.service import STOP_SECONDS, Service
from oncegate.entrypoints.runtime import Runtime
from oncegate.ports import topics
from oncegate.usecases.alerts import deliveries

IDLE = 5.0
"""The longest sleep, in case an announcement was lost or the clock has jumped."""


class DeliverySender(Service):
    """Starts a thread for each message that is due and within its receiver's budget."""

    name = "deliver"
    wakes_on = (topics.DELIVERIES,)

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._sending: dict[threading.Event, Destination] = {}
        """The sends under way, each by the event that is set when it is done."""

    def step(self) -> float:
        store, own = self._runtime.store, self._runtime.settings.notify
        self._sending = {done: to for done, to in self._sending.items() if not done.is_set()}
        sending = list(self._sending.values())
        pause = store.read(deliveries.seconds_until_due, sending)
        if pause != 0:
            return min(pause or IDLE, IDLE)
        taken = store.write(deliveries.take_due, deliveries.BATCH, sending, own)
        for dispatch, receiver in taken:
            done = threading.Event()
            spawn("sender", self._send, dispatch, receiver, done)
            self._sending[done] = dispatch.destination
        return 0 if taken else 0.01  # Another worker has locked the due deliveries.

    def stop(self, patience: float = STOP_SECONDS) -> None:
        deadline = time.monotonic() + patience
        super().stop(patience)
        for done in list(self._sending):
            done.wait(max(deadline - time.monotonic(), 0))

    def _send(
        self, dispatch: deliveries.Dispatch, receiver: Receiver, done: threading.Event
    ) -> None:
        runtime = self._runtime
        try:
            result = deliveries.deliver(
                runtime.store, runtime.notifier, dispatch, receiver, runtime.settings.notify
            )
            if not result.delivered:
                runtime.log.warning(
                    f"{receiver.kind}_failed",
                    execution=dispatch.first.execution_id,
                    id=dispatch.first.id,
                    cause=str(result.answer),
                )
        except Exception as error:
            runtime.log.failure(self.name, error)
        finally:
            done.set()
            self._wake.set()
