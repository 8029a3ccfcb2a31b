"""Finishing the application of a large job file whose process has died."""

from oncegate.entrypoints.worker.service import Service
from oncegate.usecases.jobs import applying

LOOK_EVERY = 15.0


class RolloutFinisher(Service):
    name = "rollout"

    def step(self) -> float:
        runtime = self._runtime
        for rollout in runtime.store.read(applying.abandoned):
            refused = applying.resume(runtime.store, runtime.calendar, rollout)
            runtime.log.warning("apply_finished", source=rollout.source, refused=len(refused))
        return LOOK_EVERY
