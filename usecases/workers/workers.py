"""Which workers are alive, and which work none of them can take."""

from collections.abc import Sequence

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import Staff
from oncegate.domain.jobs.placement import Claimant, RunnerKind
from oncegate.domain.values import Frozen
from oncegate.domain.workers.workers import WorkerRecord
from oncegate.ports.repositories.queue import Head
from oncegate.ports.store import urgent
from oncegate.ports.transaction import Tx
from oncegate.usecases.access.authorization import authorize


class WorkerLoad(Frozen):
    worker: WorkerRecord
    running: int


def loads(tx: Tx, caller: Staff) -> Sequence[WorkerLoad]:
    """Workers serve every tenant, but only the caller's own executions are counted."""
    running = tx.workers.running(authorize(tx, caller, Action.READ_WORKERS).tenant)
    alive = (each for each in tx.workers.all() if each.alive(tx.now))
    return [WorkerLoad(each, running.get(each.claimant.name, 0)) for each in alive]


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


def unserved(tx: Tx) -> Sequence[Head]:
    """The jobs with a ready execution that no live worker can take."""
    alive = [each.claimant for each in tx.workers.all() if each.alive(tx.now)]
    found: list[Head] = []
    for runner in RunnerKind.WORKER, RunnerKind.FUNCTION:
        orphaned = {
            backlog
            for backlog in tx.queue.backlogs(runner)
            if not any(each.can_take(backlog.tenant, backlog.placement) for each in alive)
        }
        for tenant in sorted({backlog.tenant for backlog in orphaned}):
            found += [head for head in tx.queue.heads(runner, tenant) if head.backlog in orphaned]
    return found
