"""Starting the `@reboot` jobs when a worker starts."""

import threading

from oncegate.entrypoints.bootstrap import processes
from oncegate.entrypoints.worker.identity import claimant_of
from oncegate.entrypoints.worker.service import Service
from oncegate.usecases.jobs import boots


class BootJobs(Service):
    name = "boot"

    def step(self) -> float:
        runtime = self._runtime
        if not runtime.policy.brokered:
            boots.fire(runtime.store, claimant_of(runtime, self.name), processes.boot_id())
        return threading.TIMEOUT_MAX
