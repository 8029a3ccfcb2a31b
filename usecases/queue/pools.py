"""The slots of a pool. A claim takes one, and the attempt holds it until it ends."""

from collections.abc import Mapping, Sequence

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import Staff
from oncegate.domain.jobs.placement import RunnerKind
from oncegate.domain.jobs.pools import Pool
from oncegate.domain.values import Frozen
from oncegate.ports.transaction import Tx
from oncegate.usecases.access.authorization import authorize


class PoolLoad(Frozen):
    pool: Pool
    holders: Mapping[str, int]
    """How many slots each job holds, by job name."""
    waiting: int

    @property
    def in_use(self) -> int:
        return sum(self.holders.values())


def loads(tx: Tx, caller: Staff) -> Sequence[PoolLoad]:
    tenant = authorize(tx, caller, Action.READ_WORKERS).tenant
    return [
        PoolLoad(pool, tx.pools.holders(tenant, pool.name), tx.pools.waiting(tenant, pool.name))
        for pool in tx.pools.of(tenant)
    ]


def is_full(tx: Tx, tenant: str, name: str | None) -> bool:
    """Whether the pool has no free slot. Hold the tenant's lock if the answer starts an attempt."""
    return name is not None and tx.pools.room(tenant, name) == 0


def announce_room(tx: Tx, tenant: str, name: str) -> None:
    """Wake the workers and the devices that may be waiting for a slot of the pool."""
    heads = tx.queue.heads(RunnerKind.DEVICE, tenant)
    tx.queue.announce([head for head in heads if head.backlog.placement.pool == name])
