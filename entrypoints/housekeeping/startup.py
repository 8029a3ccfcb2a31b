"""What a worker does once, when it starts."""

import threading
from collections.abc import Iterator
from contextlib import suppress

from oncegate.domain.errors import Damaged, JobNotFound
from oncegate.entrypoints.bootstrap import definitions, processes
from oncegate.entrypoints.housekeeping.service import Service
from oncegate.entrypoints.remarks import MOST_NAMED, by_remark
from oncegate.entrypoints.store_source import StoreSource
from oncegate.usecases.jobs import boots, jobs

BETWEEN_JOBS = 0.001
"""Without a pause, checking thousands of jobs would slow the first work of a new worker."""


class BootJobs(Service):
    """Starts the `@reboot` jobs."""

    name = "boot"

    def step(self) -> float:
        runtime = self._runtime
        if not runtime.policy.brokered:
            boots.fire(runtime.store, StoreSource(runtime).claimant(), processes.boot_id())
        return threading.TIMEOUT_MAX


class JobRemarks(Service):
    """Logs what would keep the jobs of the gate's tenant from working on this machine."""

    name = "job_remarks"

    def step(self) -> float:
        for remark, names in by_remark(self._remarks()).items():
            facts = {"jobs": names[:MOST_NAMED], "count": len(names), "remark": remark}
            self._runtime.log.warning("job_remark", **facts)
        return threading.TIMEOUT_MAX

    def _remarks(self) -> Iterator[tuple[str, list[str]]]:
        store, caller = self._runtime.store, self._runtime.local_caller
        for name in store.read(jobs.names, caller):
            if self._stopping.wait(BETWEEN_JOBS):
                return
            # The job may have just been pruned, and `db check` reports a damaged one.
            with suppress(JobNotFound, Damaged):
                _, definition = store.read(jobs.show, caller, name)
                yield name, definitions.remarks(definition)
