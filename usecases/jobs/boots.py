"""Starting the `@reboot` jobs: once for each boot of a worker's machine, on that machine."""

import hashlib
from datetime import timedelta

from oncegate.domain.access.grants import Grant
from oncegate.domain.access.principals import SCHEDULER
from oncegate.domain.jobs.placement import Claimant
from oncegate.domain.runs.causes import Cause, Start
from oncegate.domain.runs.idempotency import Receipt
from oncegate.ports.store import Store
from oncegate.ports.transaction import Tx
from oncegate.usecases.runs import lifecycle

LONGEST_UPTIME = timedelta(days=3650)
"""How long a boot is remembered, as an idempotency key."""


def fire(store: Store, claimant: Claimant, boot_id: str, grant: Grant | None = None) -> None:
    key = hashlib.sha256(f"{claimant.machine} {boot_id}".encode()).digest()
    for job in store.read(lambda tx: tx.jobs.at_reboot()):
        is_granted = grant is None or grant.covers(job.name, job.rules.group)
        if is_granted and claimant.can_take(job.tenant, job.placement):
            store.write(_fire, job.id, claimant.machine, key)


def _fire(tx: Tx, job_id: int, machine: str | None, key: bytes) -> None:
    job = tx.jobs.lock(job_id)
    wanted = job.enabled and not job.pruned and job.rules.at_reboot
    if wanted and tx.executions.receipt(job.id, SCHEDULER, key) is None:
        slot = tx.now
        # Slots are unique, and another machine booted in the same millisecond.
        while tx.executions.has_fired(job.id, slot):
            slot += timedelta(milliseconds=1)
        start = Start(
            Cause.SCHEDULE, SCHEDULER, job.rules.params_at_reboot, slot=slot, machine=machine
        )
        lifecycle.start(tx, job, start, Receipt(SCHEDULER, key, key, LONGEST_UPTIME))
