"""Sending due executions through a broker. The row stays the queue; a message only points at it."""

from collections.abc import Sequence

from oncegate.domain.policy import Policy
from oncegate.ports.dispatcher import Dispatcher
from oncegate.ports.store import Store
from oncegate.ports.transaction import Tx

WINDOW = 100
"""The most messages that wait in a lane's queue. The rest of a backlog waits in the database."""


def lanes(tx: Tx, policy: Policy) -> Sequence[str]:
    """Those with something to send. A message that led to no claim within a lease may be lost."""
    return tx.queue.unsent_lanes(tx.now - policy.lease)


def top_up(store: Store, dispatcher: Dispatcher, policy: Policy, lane: str) -> bool:
    """Fill the lane's queue, oldest first, and say whether more may be waiting."""
    room = WINDOW - dispatcher.waiting(lane)
    if room <= 0:
        return True
    due = store.write(lambda tx: tx.queue.mark_sent(lane, tx.now - policy.lease, room))
    dispatcher.send(lane, due)
    return len(due) == room
