"""`gate.workers` and `gate.pools`."""

from oncegate.domain.access.authorization import Action
from oncegate.domain.paging import Page
from oncegate.entrypoints.library.operations import Listing, M, Part
from oncegate.entrypoints.views.queueing import Pool, Worker
from oncegate.usecases.queue import pools
from oncegate.usecases.workers import workers


class Workers(Part[M]):
    @Listing("/workers", Action.READ_WORKERS, "list_workers")
    async def list(self) -> Page[Worker]:
        """List the enrolled workers, and the other workers that are alive."""
        return self._transport.cut(await self._transport.read(workers.loads)).map(Worker.of)


class Pools(Part[M]):
    @Listing("/pools", Action.READ_WORKERS, "list_pools")
    async def list(self) -> Page[Pool]:
        """List the tenant's pools, by name, with how full each is."""
        return self._transport.cut(await self._transport.read(pools.loads)).map(Pool.of)
