"""Giving out the slots of a pool. An execution holds one while it is ready or running."""

from dataclasses import replace

from oncegate.ports.transaction import Tx


def fill(tx: Tx, tenant: str, name: str) -> None:
    """Give each free slot to an execution: priority decides, and then jobs take turns."""
    tx.pools.lock(tenant)
    pool = tx.pools.get(tenant, name)
    # A pool that has been removed no longer limits the executions that were accepted under it.
    free = pool.size - tx.pools.in_use(tenant, name) if pool else None
    last = pool.last_job_id if pool else 0
    while (free is None or free > 0) and (waiter := tx.pools.lock_next(tenant, name, last)):
        tx.executions.save(waiter.release(tx.now))
        last, free = waiter.job_id, free and free - 1
    if pool is not None and last != pool.last_job_id:
        tx.pools.save(replace(pool, last_job_id=last))
