"""Handing a gate's commands to its command worker, and taking the reports of any such worker.

The gate's own executor still claims them, so they share its slots and its turns with other jobs.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from multiprocessing.connection import Connection

import msgspec

from oncegate.domain.values import replace
from oncegate.domain.workers.attempt_state import GRACE
from oncegate.entrypoints.bootstrap import runners
from oncegate.entrypoints.command_worker import process
from oncegate.entrypoints.command_worker.transport import Call
from oncegate.entrypoints.executor import Executor
from oncegate.entrypoints.executor.threads import spawn
from oncegate.entrypoints.runtime import Runtime
from oncegate.entrypoints.store_source import CANCEL_CHECK, StoreSource
from oncegate.entrypoints.worker import command_files
from oncegate.entrypoints.worker.command_socket import CommandSocket
from oncegate.ports import worker_protocol as protocol
from oncegate.ports.spool import Key
from oncegate.ports.work import Assignment, CheckIn, Reply
from oncegate.ports.worker_protocol import CheckInAnswer, CheckInRequest, News, WatchRequest
from oncegate.usecases.workers import enrolled

START_SECONDS = 20
"""How long a gate that stops waits for its command worker to fetch what was claimed for it."""
_START = f"import sys; sys.path[:] = sys.argv[1:]; from {process.__name__} import main; main()"


class Commands:
    """A `Delegate`. Its worker starts with the first command, and again if it has died."""

    def __init__(self, runtime: Runtime, source: StoreSource, executor: Executor) -> None:
        self._runtime, self._source, self._executor = runtime, source, executor
        self._folder, self._changed = source.spool.make_folder(), threading.Condition()
        self._waiting: deque[tuple[Assignment, float]] = deque()
        """What the worker has yet to fetch, and when each claim was asked for."""
        self._running: set[Key] = set()
        self._child: subprocess.Popen[bytes] | None = None
        self._has_called = False
        self._takes_work, self._is_draining, self._claiming = True, False, threading.Lock()
        self._terminate_at: float | None = None
        self._sources: dict[str, StoreSource] = {}
        self._orphans: dict[int, tuple[Connection, int]] = {}
        """By process id, the workers of earlier gates: a connection, and how many they run."""
        source.spool.note_running(())  # Its file shows that the holder of these commands lives.
        self._socket = CommandSocket(self._folder, self._answer, runtime.log)

    @property
    def busy(self) -> int:
        with self._changed:
            return len(self._waiting) + len(self._running)

    def take(self, work: Assignment, asked_at: float) -> bool:
        with self._changed:
            if not (work.outlives_gate and self._takes_work and self._has_child()):
                return False
            self._waiting.append((work, asked_at))
            self._changed.notify_all()
        return True

    def drain(self, seconds: float | None) -> None:
        """Claim no more. With *seconds*, `close` stops the commands that still run after them."""
        self._executor.claim_no_more()
        with self._claiming:
            self._is_draining = True
        if seconds is not None:
            self._terminate_at = time.monotonic() + seconds

    def close(self) -> None:
        """Stop the commands, or else let them go on without this gate."""
        with self._changed:
            self._changed.wait_for(lambda: not self._waiting, START_SECONDS)
        if self._terminate_at is not None:
            self._wait_for_commands(self._terminate_at)
            self.terminate()
            self._wait_for_commands(time.monotonic() + GRACE + 2)
        elif count := self._count():
            self._runtime.log.info("commands_go_on", count=count)
        with self._changed:
            child, is_idle = self._child, not self._running
            self._takes_work = False
        if child and child.stdin:
            child.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                child.wait(GRACE if is_idle else 0)
        self._socket.close()

    def terminate(self) -> None:
        """Have the workers stop their commands now. A signal handler may call this."""
        child, orphans = self._child, self._living_orphans()
        for pid in (*orphans, child.pid) if child else orphans:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)

    def _wait_for_commands(self, deadline: float) -> None:
        while self._count() and time.monotonic() < deadline:
            time.sleep(0.02)

    def _count(self) -> int:
        return self.busy + sum(self._living_orphans().values())

    def _living_orphans(self) -> dict[int, int]:
        known = self._orphans.copy().items()
        return {pid: count for pid, (connection, count) in known if not connection.closed}

    def _has_child(self) -> bool:
        if self._child is None:
            try:
                self._child, self._has_called = self._start_child(), False
            except (OSError, RuntimeError) as error:  # The command then runs in this process.
                self._runtime.log.failure("command_worker", error)
        return self._child is not None

    def _start_child(self) -> subprocess.Popen[bytes]:
        runtime = self._runtime
        orders = process.Orders(
            folder=str(self._folder),
            gate=self._socket.name,
            gate_pid=os.getpid(),
            holder=self._source.name,
            concurrency=runtime.settings.concurrency,
            run_as=runtime.setup.run_as,
            open_files=runners.original_open_files(),
        )
        child = subprocess.Popen(  # noqa: S603
            [sys.executable, "-c", _START, *runners.import_path()],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=self._source.spool.lock_descriptors(),
            start_new_session=True,  # Ctrl-C reaches only the gate, which drains first.
        )
        assert child.stdin  # noqa: S101
        try:
            child.stdin.write(msgspec.json.encode(orders) + b"\n")
            spawn("command-worker", self._await_exit, child)
        except BaseException:
            child.kill()
            child.wait()
            raise
        return child

    def _await_exit(self, child: subprocess.Popen[bytes]) -> None:
        """What the worker had begun is accounted for by its spool. The rest must begin again."""
        status = child.wait()
        with self._changed:
            if child.stdin:
                child.stdin.close()
            if not self._is_draining:
                self._runtime.log.warning("command_worker_ended", status=status)
            self._takes_work &= self._has_called  # If it cannot start, commands run here.
            self._child, self._running = None, set()
            self._begin_again()
            self._changed.notify_all()
        self._executor.wake()

    def _begin_again(self) -> None:
        for _ in range(len(self._waiting)):
            with suppress(RuntimeError):  # The executor has stopped.
                self._executor.begin(*self._waiting.popleft())

    def _answer(self, call: Call, connection: Connection) -> object:
        child = self._child
        is_own = child is not None and call.pid == child.pid
        self._has_called |= is_own
        if call.path in command_files.PATHS:
            return command_files.answer(self._source_of(call.holder), call, connection)
        if call.path == protocol.WATCH_PATH:
            watch = msgspec.json.decode(call.body, type=WatchRequest)
            return self._watch(call, watch, connection, is_own=is_own)
        request = enrolled.checked(msgspec.json.decode(call.body, type=CheckInRequest))
        if is_own:
            return CheckInAnswer(self._check_in(request, call.pid))
        return CheckInAnswer(self._source_of(call.holder).check_in(CheckIn(request.reports, 0, 1)))

    def _check_in(self, request: CheckInRequest, pid: int) -> Reply:
        """Store the reports of its own worker, and refill their slots in the same commit."""
        reply, asked_at = Reply(), time.monotonic()
        ending = {each.key for each in request.reports if each.ends_attempt} & self._running
        claimed: list[Assignment] = []
        try:
            if request.reports:
                with self._claiming:
                    source = self._source_of(self._source.name)
                    free, source.turns = 0 if self._is_draining else len(ending), self._source.turns
                    reply = source.check_in(CheckIn(request.reports, free, 1))
                    self._source.turns = source.turns
                    for work in reply.assignments:
                        if work.outlives_gate:
                            claimed.append(work)
                        else:
                            self._executor.begin(work, asked_at)
        finally:
            with self._changed:
                self._running -= ending
                self._waiting += [(work, asked_at) for work in claimed]
                will_arrive = (
                    self._child and self._child.pid == pid and (reply.acks or not request.reports)
                )
                fetched = self._fetch(request.free if will_arrive else 0)
                if self._child is None:  # The worker died while its reports were stored.
                    self._begin_again()
            if len(claimed) < len(ending):
                self._executor.wake()
        return replace(reply, assignments=fetched)

    def _fetch(self, most: int) -> tuple[Assignment, ...]:
        """The time for which an assignment has waited is taken off its lease."""
        fetched, now = list[Assignment](), time.monotonic()
        while self._waiting and len(fetched) < most:
            work, asked_at = self._waiting.popleft()
            lease = replace(work.lease, ends_after=work.lease.ends_after - (now - asked_at))
            fetched.append(replace(work, lease=lease))
            self._running.add(work.key)
        if self._waiting or self._is_draining or len(self._running) == len(fetched):
            self._changed.notify_all()
        return tuple(fetched)

    def _watch(
        self, call: Call, request: WatchRequest, connection: Connection, *, is_own: bool
    ) -> News:
        now, wants_work = time.monotonic(), is_own and request.key is not None
        until, next_read = now + request.wait, now + CANCEL_CHECK
        while True:
            with self._changed:
                if not (wants_work and self._waiting):
                    is_idle = is_own and not self._running
                    self._changed.wait((until if is_idle else min(until, next_read)) - now)
                if wants_work and self._waiting:
                    return News(True, request.cancelled)
            if (now := time.monotonic()) < min(until, next_read):
                continue
            next_read = now + CANCEL_CHECK
            held = self._runtime.store.read(lambda tx: tx.queue.held_by(call.holder))
            if not is_own:
                self._orphans[call.pid] = connection, len(held)
            cancelled = frozenset(key for key, cancelling in held.items() if cancelling)
            # A connection is readable during a call only if its worker has gone.
            if cancelled or now >= until or connection.poll():
                return News(cancelled=cancelled)

    def _source_of(self, holder: str) -> StoreSource:
        if holder not in self._sources:
            self._sources[holder] = StoreSource(self._runtime, name=holder)
        return self._sources[holder]
