"""The periodic checks that lead to alerts, and the heartbeat that shows the gate to be alive."""

import socket
import time
from collections.abc import Callable, Mapping
from datetime import datetime
from functools import partial

from oncegate.entrypoints.bootstrap import notifiers
from oncegate.entrypoints.housekeeping.service import Service
from oncegate.entrypoints.runtime import Runtime
from oncegate.usecases.upkeep import monitoring

RUNS_EVERY = 5.0
JOBS_EVERY = 30.0
GATE_EVERY = 60.0
PURGE_EVERY = 300.0
HEARTBEAT_EVERY = 60.0
BETWEEN_BATCHES = 0.05


class Monitor(Service):
    """Runs each check at its own pace. A check returns true if it has another batch to do."""

    name = "monitor"

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._own = runtime.settings.notify
        notifiers.require_extra(self._own)
        for remark in notifiers.remarks(self._own):
            runtime.log.warning("notify_setting", cause=str(remark))
        store = runtime.store
        self._every: dict[Callable[[], object], float] = {
            partial(monitoring.check_slow, store): RUNS_EVERY,
            self._successes: JOBS_EVERY,
            partial(monitoring.check_flapping, store): JOBS_EVERY,
            partial(store.write, monitoring.purge, runtime.policy): PURGE_EVERY,
        }
        if self._own:
            self._every[partial(monitoring.check_tokens, store, self._own)] = GATE_EVERY
            self._every[self._disk] = self._every[self._workers] = GATE_EVERY
        if self._own and runtime.settings.engine == "embedded":  # Celery's may be unlisted.
            self._every[self._unserved] = GATE_EVERY
        self._turns = dict.fromkeys(self._every, time.monotonic())
        self._after_job_id = 0
        self._unserved_since: Mapping[int, datetime] = {}
        self._away_since: Mapping[str, datetime] = {}

    def step(self) -> float:
        check = min(self._turns, key=self._turns.__getitem__)
        self._turns[check] = time.monotonic() + JOBS_EVERY  # If it fails, the others go first.
        pause = BETWEEN_BATCHES if check() else self._every[check]
        self._turns[check] = time.monotonic() + pause
        return max(min(self._turns.values()) - time.monotonic(), 0)

    def _successes(self) -> int:
        self._after_job_id = monitoring.check_successes(
            self._runtime.store, self._runtime.calendar, self._after_job_id
        )
        return self._after_job_id

    def _disk(self) -> None:
        free = self._runtime.blobs.free_space()
        monitoring.check_disk(self._runtime.store, self._own, socket.gethostname(), free)

    def _workers(self) -> None:
        store = self._runtime.store
        self._away_since = monitoring.check_workers(store, self._own, self._away_since)

    def _unserved(self) -> None:
        store = self._runtime.store
        self._unserved_since = monitoring.check_unserved(store, self._own, self._unserved_since)


class Heartbeat(Service):
    """Fetches `heartbeat_url`. It has its own thread, so that a slow answer delays no check."""

    name = "heartbeat"

    def step(self) -> float:
        runtime, started = self._runtime, time.monotonic()
        url = runtime.settings.heartbeat_url
        if url and runtime.store.read(monitoring.schedules_fire):
            result = runtime.notifier.ping(url)
            if not result.delivered:
                runtime.log.warning("heartbeat_failed", cause=str(result.answer))
        return max(started + HEARTBEAT_EVERY - time.monotonic(), 0)
