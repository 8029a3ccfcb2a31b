"""The worker: it runs executions, and the background services that start and end them."""

from typing import Self

from oncegate.entrypoints.runtime import Runtime
from oncegate.entrypoints.worker.boot import BootJobs
from oncegate.entrypoints.worker.celery import CeleryWorker
from oncegate.entrypoints.worker.deliveries import DeliverySender
from oncegate.entrypoints.worker.executor import Executor
from oncegate.entrypoints.worker.job_remarks import JobRemarks
from oncegate.entrypoints.worker.monitoring import Heartbeat, Monitor
from oncegate.entrypoints.worker.orphans import OrphanReaper
from oncegate.entrypoints.worker.reaper import LeaseReaper
from oncegate.entrypoints.worker.relay import Relay
from oncegate.entrypoints.worker.retention import Retention
from oncegate.entrypoints.worker.rollouts import RolloutFinisher
from oncegate.entrypoints.worker.scheduler import Scheduler
from oncegate.entrypoints.worker.service import Service
from oncegate.entrypoints.worker.steps import StepStarter

SERVICES = (
    Scheduler,
    BootJobs,
    RolloutFinisher,
    LeaseReaper,
    StepStarter,
    DeliverySender,
    Monitor,
    Heartbeat,
    Retention,
    JobRemarks,
    OrphanReaper,
)


class Worker:
    """Any number of these may share a database. None leads."""

    def __init__(self, runtime: Runtime, *, serving: bool = False) -> None:
        """Under the Celery engine, one in a process that is *serving* leaves the runs to others."""
        runtime.ready()
        self._parts: list[Service | Executor | Relay | CeleryWorker] = [
            service(runtime) for service in SERVICES
        ]
        if runtime.settings.engine == "embedded":
            self._parts.append(Executor(runtime))
        else:
            self._parts.append(Relay(runtime))
            if not serving:
                self._parts.append(CeleryWorker(runtime))

    def start(self) -> Self:
        for part in self._parts:
            part.start()
        return self

    def stop(self) -> None:
        """Claim nothing more, and give what runs the `drain` setting's time to end."""
        for part in reversed(self._parts):
            part.stop()
