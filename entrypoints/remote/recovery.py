"""Telling the gate what an earlier process of this worker has left in the spool."""

import time
from collections.abc import Sequence

from oncegate.entrypoints.executor.threads import spawn
from oncegate.ports.spool import Spool
from oncegate.ports.telemetry import Log
from oncegate.ports.work import CheckIn, Report, WorkSource

LOOK_EVERY = 1.0
"""One look is not enough: the gate may be away, or the earlier process may not have ended yet."""


def start(spool: Spool, holder: str, source: WorkSource, log: Log) -> None:
    """*source* must not be the executor's, whose check-ins come from one thread."""

    def is_taken(report: Report) -> bool:
        reply = source.check_in(CheckIn((report,), 0, 0))
        return bool(reply.acks) and not reply.refused

    def deliver(left_by: str, reports: Sequence[Report]) -> bool:
        # Workers with other credentials may share the folder.
        return left_by == holder and all(map(is_taken, reports))

    def run() -> None:
        while True:
            try:
                spool.recover(deliver)
            except OSError as error:
                log.warning("spool_failed", cause=error.strerror)
            time.sleep(LOOK_EVERY)

    spawn("recovery", run)
