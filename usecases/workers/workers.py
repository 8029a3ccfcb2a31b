"""Which workers are alive, and which work none of them can take."""

from collections.abc import Sequence

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.devices import Device, holder
from oncegate.domain.access.principals import Staff
from oncegate.domain.jobs.placement import Claimant, RunnerKind
from oncegate.domain.policy import Policy
from oncegate.domain.values import Frozen
from oncegate.domain.workers.workers import WorkerRecord, WorkerState, state_of
from oncegate.ports.repositories.queue import Head
from oncegate.ports.store import urgent
from oncegate.ports.transaction import Tx
from oncegate.usecases.access.authorization import authorize
from oncegate.usecases.queue import live_workers


class WorkerLoad(Frozen):
    worker: WorkerRecord | None
    """None for an enrolled worker that has never connected."""
    running: int
    state: WorkerState
    device: Device | None = None


def loads(tx: Tx, caller: Staff) -> Sequence[WorkerLoad]:
    """The tenant's enrolled workers, alive or not, and then the live ones that have the database.

    Those serve every tenant, but only the caller's own executions are counted.
    """
    tenant = authorize(tx, caller, Action.READ_WORKERS).tenant
    running = tx.workers.running(tenant)
    records = {each.claimant.name: each for each in tx.workers.all()}
    found = []
    for device in tx.devices.workers(tenant):
        record = records.get(name := holder(device.id))
        state = state_of(record, tx.now) if device.enabled else WorkerState.DISABLED
        found.append(WorkerLoad(record, running.get(name, 0), state, device))
    for name, record in records.items():
        if record.alive(tx.now) and not record.claimant.enrolled:
            found.append(WorkerLoad(record, running.get(name, 0), WorkerState.ONLINE))
    return found


def away(tx: Tx) -> list[tuple[Device, WorkerRecord]]:
    """The enabled, enrolled workers of every tenant that have connected once, and are not alive."""
    silent = {each.claimant.name: each for each in tx.workers.all() if not each.alive(tx.now)}
    enabled = (each for each in tx.devices.workers() if each.enabled) if silent else ()
    return [(each, silent[holder(each.id)]) for each in enabled if holder(each.id) in silent]


@urgent
def report(tx: Tx, claimant: Claimant, version: str, concurrency: int) -> None:
    """Record that a worker is alive, and forget those that have fallen silent."""
    for other in tx.workers.all():
        is_kept = other.claimant.enrolled or other.claimant.name == claimant.name
        if not (is_kept or other.alive(tx.now)):
            tx.workers.remove(other.claimant.name)
    tx.workers.put(WorkerRecord(claimant, version, concurrency, tx.now, tx.now))


def leave(tx: Tx, name: str) -> None:
    tx.workers.remove(name)


def wanted(tx: Tx, caller: Staff, policy: Policy) -> Sequence[Head]:
    """Like `unserved`, in the caller's tenant. Celery's workers do not report their presence."""
    tenant = authorize(tx, caller, Action.READ_WORKERS).tenant
    heads = () if policy.brokered else unserved(tx)
    return [head for head in heads if head.backlog.tenant == tenant]


def unserved(tx: Tx) -> Sequence[Head]:
    """The jobs with a ready execution that no live worker can take."""
    alive = live_workers.alive(tx)
    local = [each.claimant for each in alive if not each.claimant.enrolled]
    found: list[Head] = []
    for runner in RunnerKind.WORKER, RunnerKind.FUNCTION:
        orphaned = {
            backlog
            for backlog in tx.queue.backlogs(runner)
            if not any(each.can_take(backlog.tenant, backlog.placement) for each in local)
        }
        for tenant in sorted({backlog.tenant for backlog in orphaned}):
            found += [head for head in tx.queue.heads(runner, tenant) if head.backlog in orphaned]
    return [head for head in found if not live_workers.can_take(tx, alive, head)]
