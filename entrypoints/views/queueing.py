"""Workers, pools and backfills, as callers see them."""

from datetime import datetime
from typing import Self

from oncegate.entrypoints.views.base import View
from oncegate.usecases.queue.pools import PoolLoad
from oncegate.usecases.workers.workers import WorkerLoad


class Worker(View):
    """A process that runs jobs, and has reported lately."""

    name: str
    """As an execution's `worker` gives it."""
    machine: str | None
    labels: list[str]
    version: str
    running: int
    """How many executions of your tenant it holds."""
    concurrency: int
    started_at: datetime
    seen_at: datetime

    @classmethod
    def of(cls, load: WorkerLoad) -> Self:
        worker = load.worker
        return cls.copy_of(
            worker,
            name=worker.claimant.name,
            machine=worker.claimant.machine,
            labels=sorted(worker.claimant.labels),
            running=load.running,
        )


class Pool(View):
    name: str
    source: str
    size: int
    in_use: int
    """How many of its executions run, or have a slot and wait for a worker or a device."""
    waiting: int
    """How many wait for a slot."""

    @classmethod
    def of(cls, load: PoolLoad) -> Self:
        pool = load.pool
        return cls.copy_of(pool, in_use=load.in_use, waiting=load.waiting)


class BackfillSlot(View):
    time: datetime
    action: str
    """`started`, `succeeded` or `under way`; in a dry run, `missing` in place of `started`."""
    execution_id: str | None
