"""`gate.workers` and `gate.pools`."""

from oncegate.entrypoints.library.part import Part
from oncegate.entrypoints.library.twins import Async, Twin
from oncegate.entrypoints.views.queueing import Pool, Worker
from oncegate.usecases.queue import pools
from oncegate.usecases.workers import workers

WorkerList = list[Worker]
PoolList = list[Pool]


class Workers(Part):
    def list(self) -> WorkerList:
        """The workers that are alive, by name."""
        runtime = self._runtime()
        return [Worker.of(each) for each in runtime.store.read(workers.loads, runtime.local_caller)]


class AsyncWorkers(Async[Workers]):
    list = Twin(Workers.list)


class Pools(Part):
    def list(self) -> PoolList:
        """The tenant's pools, by name."""
        runtime = self._runtime()
        return [Pool.of(each) for each in runtime.store.read(pools.loads, runtime.local_caller)]


class AsyncPools(Async[Pools]):
    list = Twin(Pools.list)
