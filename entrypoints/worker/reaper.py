"""Ending the attempts whose lease has run out."""

from oncegate.entrypoints.worker.service import POLL, Service
from oncegate.usecases import attempts


class LeaseReaper(Service):
    name = "expire"

    def step(self) -> float:
        store = self._runtime.store
        for execution_id in (overdue := store.read(attempts.overdue)):
            if lost := store.write(attempts.expire, execution_id):
                self._runtime.log.warning("lease_expired", job=lost.job_id, execution=lost.id)
        return 0 if overdue else 2 * POLL
