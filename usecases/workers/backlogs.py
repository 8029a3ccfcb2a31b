"""Finding the next ready execution for a worker or a device.

The cost depends on the number of backlogs, and never on how many executions they hold.
"""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from oncegate.domain.access.grants import Grant
from oncegate.domain.jobs.placement import Claimant, RunnerKind
from oncegate.domain.queue.turns import FIRST_JOB, Backlog, Turns
from oncegate.domain.runs.executions import Execution
from oncegate.ports.repositories.queue import Head
from oncegate.ports.transaction import Tx
from oncegate.usecases.queue import live_workers, pools
from oncegate.usecases.runs import timers


def backlogs_for(tx: Tx, claimant: Claimant) -> list[Backlog]:
    found = [*tx.queue.backlogs(RunnerKind.WORKER)]
    if claimant.functions:
        found += tx.queue.backlogs(RunnerKind.FUNCTION, claimant.tenant)
    return _with_room(
        tx, [each for each in found if claimant.can_take(each.tenant, each.placement)]
    )


def seconds_until_due(tx: Tx, claimant: Claimant) -> float | None:
    """Zero if there may be something to claim, or else the time until a wait ends."""
    return 0 if backlogs_for(tx, claimant) else timers.seconds_until_due(tx)


def takeable(
    tx: Tx, claimant: Claimant, grant: Grant | None, turns: Turns
) -> Iterator[tuple[Execution, Turns]]:
    """Lock one ready execution after another. Start or move each before asking for the next.

    A worker serves tenants and jobs in turn, within its *grant* if it has one. Any other device
    gets the oldest granted work.
    """
    if grant is not None and not claimant.enrolled:
        for head in heads_for_device(tx, claimant.tenant, grant):
            if execution := tx.queue.take_of(head.backlog, head.job_id):
                yield execution, turns.after(head.backlog, head.job_id)
        return
    busy = tx.pools.try_locks(())
    granted = None if grant is None else granted_jobs(tx, claimant, grant)
    found = backlogs_for(tx, claimant) if granted is None else granted
    left = [each for each in found if each.tenant not in busy]

    def take(backlog: Backlog, after_job: int) -> Execution | None:
        if granted is None:
            return tx.queue.take_next(backlog, after_job)
        taken = (tx.queue.take_of(backlog, job) for job in granted[backlog] if job > after_job)
        return next(filter(None, taken), None)

    while left:
        for backlog, after_job in turns.order(left):
            tenant, pool = backlog.tenant, backlog.placement.pool
            if pool and (tenant in tx.pools.try_locks([tenant]) or pools.is_full(tx, tenant, pool)):
                left.remove(backlog)
                break
            if execution := take(backlog, after_job):
                turns = turns.after(backlog, execution.job_id)
                yield execution, turns
                break
            if after_job == FIRST_JOB:
                left.remove(backlog)


def granted_jobs(tx: Tx, claimant: Claimant, grant: Grant) -> dict[Backlog, list[int]]:
    """The backlogs that an enrolled worker can claim from, with their granted jobs' ids."""
    tenant, found = claimant.tenant, dict[Backlog, list[int]]()
    backlogs = tx.queue.backlogs(RunnerKind.WORKER, tenant)
    if able := {each for each in backlogs if claimant.can_take(tenant, each.placement)}:
        for head in sorted(tx.queue.heads(RunnerKind.WORKER, tenant), key=lambda each: each.job_id):
            if head.backlog in able and grant.covers(head.job_name, head.job_group):
                found.setdefault(head.backlog, []).append(head.job_id)
    return {each: found[each] for each in _with_room(tx, [*found])}


def heads_for_device(tx: Tx, tenant: str, grant: Grant) -> list[Head]:
    """The granted jobs that have work for a device: highest priority first, then oldest first."""
    heads = tx.queue.heads(RunnerKind.DEVICE, tenant)
    granted = [head for head in heads if grant.covers(head.job_name, head.job_group)]
    open_backlogs = _with_room(tx, sorted({head.backlog for head in granted}))
    return sorted((head for head in granted if head.backlog in open_backlogs), key=_rank)


def _with_room(tx: Tx, own: list[Backlog]) -> list[Backlog]:
    """Leave out those of a claimant's backlogs whose pool has no slot for that claimant."""
    pooled = {(each.tenant, pool) for each in own if (pool := each.placement.pool) is not None}
    for tenant, pool in pooled:
        room = tx.pools.room(tenant, pool)
        if room == 0 or (room is not None and room <= _ahead_elsewhere(tx, tenant, pool, own)):
            own = [each for each in own if (each.tenant, each.placement.pool) != (tenant, pool)]
    return own


def _ahead_elsewhere(tx: Tx, tenant: str, pool: str, own: Sequence[Backlog]) -> int:
    """How many jobs come before *own* in the pool, and have another live worker free to run them.

    A worker claims in the commit that frees its slot. Without this count, it would keep the pool
    from the jobs that only other workers can run, whatever their priority.
    """
    runners = RunnerKind.WORKER, RunnerKind.FUNCTION
    backlogs = (each for runner in runners for each in tx.queue.backlogs(runner, tenant))
    others = [each for each in backlogs if each.placement.pool == pool and each not in own]
    if not others:
        return 0
    running = tx.queue.running_by_holder()
    alive = live_workers.alive(tx)
    free = [each for each in alive if running.get(each.claimant.name, 0) < each.concurrency]
    served = {b for b in others if any(w.claimant.can_take(tenant, b.placement) for w in free)}
    if not served:
        return 0
    heads = (
        each for runner in (*runners, RunnerKind.DEVICE) for each in tx.queue.heads(runner, tenant)
    )
    in_pool = sorted((each for each in heads if each.backlog.placement.pool == pool), key=_rank)
    ahead = takewhile(lambda head: head.backlog not in own, in_pool)
    return sum(live_workers.can_take(tx, free, head) for head in ahead if head.backlog in served)


def _rank(head: Head) -> tuple[int, int]:
    return -head.backlog.placement.priority, head.position
