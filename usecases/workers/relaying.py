"""Sending ready executions through a broker. The row stays the queue; a message points at it."""

from collections.abc import Sequence

from oncegate.domain.jobs.placement import RunnerKind, broker_lane
from oncegate.domain.policy import Policy
from oncegate.domain.queue.turns import Backlog
from oncegate.ports.dispatcher import Dispatcher
from oncegate.ports.store import Store
from oncegate.ports.transaction import Tx
from oncegate.usecases.queue import pools

WINDOW = 100
"""The most messages that wait in a lane's queue. The rest of a backlog waits in the database."""


def lanes(tx: Tx, policy: Policy) -> Sequence[str]:
    """The lanes with ids to send. An id that led to no claim within a lease is sent again."""
    since = tx.now - policy.lease
    return sorted({_lane(each) for each in _backlogs(tx) if tx.queue.any_unsent(each, since)})


def top_up(store: Store, dispatcher: Dispatcher, policy: Policy, lane: str) -> bool:
    """Fill the lane's queue, and return whether more may be waiting."""
    room = WINDOW - dispatcher.waiting(lane)
    if room <= 0:
        return True
    ready = store.write(_mark_sent, policy, lane, room)
    dispatcher.send(lane, ready)
    return len(ready) == room


def _mark_sent(tx: Tx, policy: Policy, lane: str, room: int) -> list[str]:
    ids: list[str] = []
    for backlog in _backlogs(tx):
        if _lane(backlog) == lane and len(ids) < room:
            pool, most = backlog.placement.pool, room - len(ids)
            if pool is not None:
                most = min(most, tx.pools.room(backlog.tenant, pool) or most)
            ids += tx.queue.mark_sent(backlog, tx.now - policy.lease, most)
    return ids


def _backlogs(tx: Tx) -> list[Backlog]:
    found = *tx.queue.backlogs(RunnerKind.WORKER), *tx.queue.backlogs(RunnerKind.FUNCTION)
    return [each for each in found if not pools.is_full(tx, each.tenant, each.placement.pool)]


def _lane(backlog: Backlog) -> str:
    return broker_lane(backlog.tenant, backlog.placement.function)
