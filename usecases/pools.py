"""Giving out the slots of a pool. An execution holds one while it is ready or running."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from oncegate.domain.authorization import Action
from oncegate.domain.pools import Pool
from oncegate.domain.principals import Staff
from oncegate.ports.transaction import Tx
from oncegate.usecases.authorization import authorize

BATCH = 100


@dataclass(frozen=True, slots=True)
class PoolLoad:
    pool: Pool
    in_use: int
    waiting: int


def loads(tx: Tx, caller: Staff) -> Sequence[PoolLoad]:
    tenant = authorize(tx, caller, Action.READ_WORKERS).tenant
    return [
        PoolLoad(pool, tx.pools.in_use(tenant, pool.name), tx.pools.waiting(tenant, pool.name))
        for pool in tx.pools.of(tenant)
    ]


def fill(tx: Tx, tenant: str, name: str) -> int:
    """Give out one batch of the free slots, and return how many.

    Priority decides who gets one, and then jobs take turns.
    """
    tx.pools.lock(tenant)
    pool = tx.pools.get(tenant, name)
    # A pool that has been removed no longer limits the executions that were accepted under it.
    free = min(pool.size - tx.pools.in_use(tenant, name), BATCH) if pool else BATCH
    given, last = 0, pool.last_job_id if pool else 0
    while given < free and (waiter := tx.pools.lock_next(tenant, name, last)):
        tx.executions.save(waiter.release(tx.now))
        given, last = given + 1, waiter.job_id
    if pool is not None and last != pool.last_job_id:
        tx.pools.save(replace(pool, last_job_id=last))
    return given
