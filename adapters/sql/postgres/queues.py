"""Threads and connections for one process, shared out so that no kind of call starves another."""

import os
import weakref

from oncegate.adapters.sql.postgres.connections import PATIENCE, Address, pool
from oncegate.adapters.threads import Pool

BACKLOG = 4096
READERS, WRITERS, URGENT = 4, 6, 3


class WorkQueues:
    """Urgent writes have connections of their own, so a flood cannot hold up a revocation."""

    def __init__(self, address: Address, owner: object) -> None:
        # With its owner, or at exit, while the pools' threads can still be stopped.
        self._disconnect = weakref.finalize(owner, self._close_pools)
        self._pid = os.getpid()
        self.usual_pool = pool(address, READERS + WRITERS)
        self.urgent_pool = pool(address, URGENT)
        self.reads = Pool("read", READERS, BACKLOG, PATIENCE)
        self.writes = Pool("write", WRITERS, BACKLOG, PATIENCE)
        self.urgent_writes = Pool("urgent", URGENT, BACKLOG, PATIENCE)

    def close(self) -> None:
        """Finish what waits."""
        for queue in (self.reads, self.writes, self.urgent_writes):
            queue.close(wait=True)
        self._disconnect()

    def _close_pools(self) -> None:
        if os.getpid() == self._pid:  # in a fork, the sockets are still the parent's
            self.usual_pool.close()
            self.urgent_pool.close()
