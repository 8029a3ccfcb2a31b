"""The store as a source of work, for an executor in a process that has the database."""

import os
import secrets
import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from oncegate.domain.jobs.placement import Claimant
from oncegate.domain.queue.turns import Turns
from oncegate.domain.runs.files import InputFile, Inputs, Offer
from oncegate.domain.runs.output import NewOutput
from oncegate.domain.values import replace
from oncegate.entrypoints.bootstrap import runners
from oncegate.entrypoints.executor import TICK, Executor
from oncegate.entrypoints.executor.threads import spawn
from oncegate.entrypoints.runtime import Runtime
from oncegate.ports import topics
from oncegate.ports.runner import Content, Runner
from oncegate.ports.spool import Spool
from oncegate.ports.store import DiskFull
from oncegate.ports.work import Ack, CheckIn, Presence, Reply, Report
from oncegate.usecases.runs import evidence
from oncegate.usecases.workers import attempts, backlogs, files, workers

CANCEL_CHECK = 0.1
IDLE = 1.0
"""The longest pause, in case a process died between making work ready and announcing it."""


class StoreSource:
    """A `WorkSource`. Access to the database is its credential, so its settings say who it is."""

    def __init__(self, runtime: Runtime, *, claims: bool = True, name: str | None = None) -> None:
        """Without *claims* it only takes reports, because a broker says what to claim."""
        self.name = name or f"{socket.gethostname()}:{os.getpid()}:{secrets.token_hex(2)}"
        self.turns = Turns()
        self._wake: Callable[[], None] = lambda: None
        self._runtime, self._claims = runtime, claims
        self._cancelled, self._next_cancel_check = frozenset[str](), 0.0
        self._waiting: dict[str, threading.Thread] = {}
        """By tenant, the thread that waits for a lock in order to store outcomes."""

    @cached_property
    def spool(self) -> Spool:
        runtime = self._runtime
        folder = runners.spool_folder(runtime.home / "spool", str(runtime.settings.database_schema))
        return runners.spool(folder, self.name)

    def executor(self, runner: Runner | None = None) -> Executor:
        runtime, stuck = self._runtime, self._runtime.stuck_functions
        meaning = "Python jobs that still run here after their timeout or cancellation."
        runtime.metrics.gauge("stuck_functions", meaning, stuck.count)
        runner = runner or runners.runner(
            runtime.decorated.functions, runtime.setup.run_as, runtime.host_loop, spool=self.spool
        )
        return Executor(self, runner, runtime.log, stuck, runtime.settings.concurrency, self.spool)

    def claimant(self) -> Claimant:
        runtime = self._runtime
        return Claimant(
            name=self.name,
            tenant=runtime.local_caller.tenant,
            functions=frozenset(runtime.decorated.functions),
            users=runners.served_users(runtime.setup.run_as),
            stuck_jobs=runtime.stuck_functions.job_ids(),
            labels=frozenset(runtime.settings.labels),
            machine=socket.gethostname(),
            keeps_commands=True,
            only_labelled=runtime.setup.only_labelled,
        )

    def subscribe(self, wake: Callable[[], None]) -> Callable[[], None]:
        self._wake = wake
        return self._runtime.store.subscribe(wake, topics.WORK) if self._claims else lambda: None

    def announce(self, presence: Presence) -> None:
        write = self._runtime.store.write
        write(workers.report, self.claimant(), presence.version, presence.concurrency)

    def leave(self) -> None:
        self._runtime.store.write(workers.leave, self.name)

    def check_in(self, request: CheckIn) -> Reply:
        store, now = self._runtime.store, time.monotonic()
        reports, free = request.reports, request.free if self._claims else 0
        if not request.held or now >= self._next_cancel_check:
            self._next_cancel_check = now + CANCEL_CHECK
            held = store.read(lambda tx: tx.queue.held_by(self.name)) if request.held else {}
            self._cancelled = frozenset(key for key, cancelling in held.items() if cancelling)
        if not reports:
            pause = store.read(backlogs.seconds_until_due, self.claimant()) if free else None
            if pause != 0:
                return Reply(cancelled=self._cancelled, pause=min(pause or IDLE, IDLE))
        try:
            return self._write(reports, free)
        except Exception:  # A report that the store refuses must not hold up the others.
            answers = [self._write_alone(report) for report in reports]
            if not (acks := tuple(ack for answer in answers for ack in answer)):
                raise
        refused = sum(not answer for answer in answers)
        return replace(self._write((), max(free - refused, 0)), acks=acks, pause=0)

    def check_file(self, offer: Offer) -> None:
        runtime = self._runtime
        files.check(runtime.store, runtime.uploads, self.claimant(), runtime.policy, offer)

    def put_file(
        self, execution_id: str, attempt: int, name: str, size: int, content: Content
    ) -> None:
        runtime, offer = self._runtime, Offer(execution_id, attempt, name, size)
        stores = runtime.store, runtime.blobs, runtime.uploads
        files.put(*stores, self.claimant(), runtime.policy, offer, content())

    def list_inputs(self, execution_id: str, attempt: int) -> Inputs:
        return self._runtime.store.read(files.list_inputs, self.claimant(), execution_id, attempt)

    def read_input(
        self, execution_id: str, attempt: int, file: InputFile, offset: int
    ) -> Iterator[bytes]:
        asked = execution_id, attempt, file
        found = self._runtime.store.read(files.find_input, self.claimant(), *asked)
        with files.lasting_failures_as_refusals():
            yield from evidence.chunks(self._runtime.blobs, found.sha256, offset)

    def _write(self, reports: Sequence[Report], free: int) -> Reply:
        runtime = self._runtime
        result = runtime.store.write(
            attempts.check_in, self.claimant(), runtime.policy, reports, free, self.turns
        )
        self.turns = result.turns
        self._waiting = {tenant: each for tenant, each in self._waiting.items() if each.is_alive()}
        for tenant in result.deferred.keys() - self._waiting.keys():
            self._waiting[tenant] = spawn("report", self._wait_to_store, result.deferred[tenant])
        # There is no progress if another worker was quicker to claim, or if a lock was taken.
        pause = 0 if result.claimed or (result.acks and not result.deferred) else TICK
        return Reply(result.acks, result.assignments, self._cancelled, pause)

    def _wait_to_store(self, reports: Sequence[Report]) -> None:
        """Wait for a lock that no check-in may ever find free. The executor repeats the reports."""
        runtime = self._runtime
        try:
            runtime.store.write(attempts.report, self.claimant(), runtime.policy, reports)
            self._wake()
        except Exception as error:
            runtime.log.failure("report", error)

    def _write_alone(self, report: Report) -> tuple[Ack, ...]:
        runtime = self._runtime
        for form in _forms(report):
            try:
                return self._write([form], 0).acks
            except DiskFull as error:
                runtime.log.failure("report", error, execution=report.execution_id)
                if not (report.outcome and report.execution_id in self._cancelled):
                    break
                bare = replace(report, printed=NewOutput(), more_output=False)
                write, claimant = runtime.store.write, self.claimant()
                return write(attempts.report_cancelled, claimant, runtime.policy, bare).acks
            except Exception as error:
                runtime.log.failure("report", error, execution=report.execution_id)
        return ()


def _forms(report: Report) -> Iterator[Report]:
    """Yield the report, and then a copy in ASCII for a database that cannot encode its reason."""
    yield report
    if report.outcome and report.outcome.reason and not report.outcome.reason.isascii():
        reason = report.outcome.reason.encode("ascii", "backslashreplace").decode()
        yield replace(report, outcome=replace(report.outcome, reason=reason))
