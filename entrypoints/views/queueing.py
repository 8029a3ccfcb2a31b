"""Workers, pools and backfills, as callers see them."""

from datetime import datetime
from typing import Self

from oncegate.domain.jobs.placement import Claimant
from oncegate.domain.workers.workers import WorkerState
from oncegate.entrypoints.views.base import View
from oncegate.usecases.queue.pools import PoolLoad
from oncegate.usecases.workers.workers import WorkerLoad


class Worker(View):
    """A process that runs jobs and has reported lately, or an enrolled worker in any state."""

    name: str
    """An execution's `worker` gives this name, or else `device:` and the `deviceId`."""
    device_id: str | None
    """Set for an enrolled worker."""
    state: WorkerState
    machine: str | None
    labels: list[str]
    version: str | None
    """Null, like the times, until an enrolled worker has connected."""
    running: int
    """How many executions of your tenant it holds."""
    concurrency: int
    started_at: datetime | None
    seen_at: datetime | None

    @classmethod
    def of(cls, load: WorkerLoad) -> Self:
        worker, device = load.worker, load.device
        claimant = worker.claimant if worker else Claimant("")
        return cls(
            name=device.name if device else claimant.name,
            device_id=device.id if device else None,
            state=load.state,
            machine=claimant.machine,
            labels=sorted(device.labels if device else claimant.labels),
            version=worker.version if worker else None,
            running=load.running,
            concurrency=worker.concurrency if worker else 0,
            started_at=worker.started_at if worker else None,
            seen_at=worker.seen_at if worker else None,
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


class Backfill(View):
    slots: list[BackfillSlot]


class Upcoming(View):
    times: list[datetime]


class Counted(View):
    count: int
    """How many executions."""
