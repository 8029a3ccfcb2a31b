"""Whether any worker that is alive can run a job."""

from collections.abc import Iterable

from oncegate.domain.access import devices
from oncegate.domain.jobs.placement import Placement
from oncegate.domain.workers.workers import WorkerRecord
from oncegate.ports.repositories.queue import Head
from oncegate.ports.transaction import Tx


def alive(tx: Tx) -> list[WorkerRecord]:
    return [each for each in tx.workers.all() if each.alive(tx.now)]


def can_run(
    tx: Tx, workers: Iterable[WorkerRecord], tenant: str, placement: Placement, job: str, group: str
) -> bool:
    """An enrolled worker counts only while its credential allows it to claim the job."""
    for claimant in (each.claimant for each in workers):
        if not claimant.can_take(tenant, placement):
            continue
        if not claimant.enrolled:
            return True
        device = tx.devices.get(devices.id_in(claimant.name) or "")
        if device and device.usable and device.grant.covers(job, group):
            return True
    return False


def can_take(tx: Tx, workers: Iterable[WorkerRecord], head: Head) -> bool:
    backlog = head.backlog
    return can_run(tx, workers, backlog.tenant, backlog.placement, head.job_name, head.job_group)
