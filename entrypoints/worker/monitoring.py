"""The periodic checks that lead to alerts, and the heartbeat that shows the gate to be alive."""

import socket
import time
from collections.abc import Callable, Mapping
from datetime import datetime

from oncegate.entrypoints.bootstrap import notifiers
from oncegate.entrypoints.runtime import Runtime
from oncegate.entrypoints.worker.service import Service
from oncegate.usecases.upkeep import monitoring

RUNS_EVERY = 5.0
JOBS_EVERY = 30.0
GATE_EVERY = 60.0
PURGE_EVERY = 300.0
HEARTBEAT_EVERY = 60.0
BETWEEN_BATCHES = 0.05


class Monitor(Service):
    """Runs each check at its own pace. A check returns the seconds until its next turn."""

    name = "monitor"

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._own = runtime.settings.notify
        notifiers.require_extra(self._own)
        for remark in notifiers.remarks(self._own):
            runtime.log.warning("notify_setting", cause=str(remark))
        checks: list[Callable[[], float]] = [
            self._slow,
            self._successes,
            self._flapping,
            self._purge,
        ]
        if self._own:
            checks += [self._tokens, self._disk]
        if self._own and runtime.settings.engine == "embedded":  # Celery's workers do not report.
            checks.append(self._unserved)
        self._turns = dict.fromkeys(checks, time.monotonic())
        self._after_job_id = 0
        self._unserved_since: Mapping[int, datetime] = {}

    def step(self) -> float:
        check = min(self._turns, key=self._turns.__getitem__)
        self._turns[check] = time.monotonic() + JOBS_EVERY  # If it fails, the others go first.
        pause = check()
        self._turns[check] = time.monotonic() + pause
        return max(min(self._turns.values()) - time.monotonic(), 0)

    def _slow(self) -> float:
        monitoring.check_slow(self._runtime.store)
        return RUNS_EVERY

    def _successes(self) -> float:
        self._after_job_id = monitoring.check_successes(self._runtime.store, self._after_job_id)
        return BETWEEN_BATCHES if self._after_job_id else JOBS_EVERY

    def _flapping(self) -> float:
        return BETWEEN_BATCHES if monitoring.check_flapping(self._runtime.store) else JOBS_EVERY

    def _tokens(self) -> float:
        monitoring.check_tokens(self._runtime.store, self._own)
        return GATE_EVERY

    def _disk(self) -> float:
        runtime = self._runtime
        free = runtime.blobs.free_space()
        monitoring.check_disk(runtime.store, self._own, socket.gethostname(), free)
        return GATE_EVERY

    def _unserved(self) -> float:
        store = self._runtime.store
        self._unserved_since = monitoring.check_unserved(store, self._own, self._unserved_since)
        return GATE_EVERY

    def _purge(self) -> float:
        deleted = self._runtime.store.write(monitoring.purge, self._runtime.policy)
        return BETWEEN_BATCHES if deleted else PURGE_EVERY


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
