"""Running a program, and all that it starts, to its end.

A timeout or a cancellation sends SIGTERM to the command's whole tree, and later SIGKILL. The run
ends only when all of the tree has. If the worker dies, or its lease runs out, the guardian sends
SIGKILL. What a command leaves running when it exits is ended too; the exit code still decides.

Three things are out of reach: a process that the worker's user may not signal, a daemon that has
left its session, its parent and the output behind, and work handed to a service such as Docker.
After an ordinary exit the tree is searched only if something remains in the process group or holds
the output. On systems other than Linux the tree is just the process group.
"""

import math
import os
import select
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

from oncegate.adapters.outbound.outcomes import OVERDUE, Failure
from oncegate.adapters.runners import orphans
from oncegate.adapters.runners.accounts import Account
from oncegate.adapters.runners.descriptors import with_original_limit
from oncegate.adapters.runners.guardian import Guardian
from oncegate.adapters.runners.meter import Meter
from oncegate.adapters.runners.process_run import ProcessRun, signal_name
from oncegate.adapters.runners.tree import Tree, send
from oncegate.domain.jobs.targets import Command
from oncegate.domain.messages import message
from oncegate.domain.runs.executions import Outcome, Status

LEFTOVER_GRACE = 2.0
"""Seconds between SIGTERM and SIGKILL for what a command leaves running."""

_POLL = 0.25


Started = tuple[subprocess.Popen[bytes], int]
"""A process, and the descriptor of its output."""


class SupervisedRun(ProcessRun):
    """What a command job and a secret's command have in common."""

    def __init__(self, target: Command, guardian: Guardian, note: Callable[[str], None]) -> None:
        super().__init__()
        self._target = target
        self._cwd = os.path.expanduser(target.cwd)  # noqa: PTH111 (this keeps an unknown ~user)
        self._guardian = guardian
        self._note = note
        self._pipe = 0
        self._leader = 0  # set only while the command may be signalled
        self._traced: Tree | None = None

    def _running(self) -> Tree | None:
        return self._tree if self._leader else None

    def _guard(self) -> None:
        if self._leader:
            self._guardian.watch(self._pipe, self._leader, self._deadline)

    @property
    def _tree(self) -> Tree:
        self._traced = self._traced or Tree(self._leader, self._pipe)
        return self._traced

    def _outcome(self, code: int) -> Outcome:
        if code == 0:
            return Outcome(Status.SUCCESS, exit_code=0)
        if code > 0:
            reason = message("command_exited", "The command exited with code %(code)s.", code=code)
        elif self._overdue:
            reason = OVERDUE
        else:
            name = signal_name(code)
            reason = message("command_killed", "The command was ended by %(signal)s.", signal=name)
        return Outcome(Status.FAILED, reason, code)

    def _not_started(self, error: OSError) -> str:
        name = str(error.filename or "")
        path = Path(self._cwd, name)
        if isinstance(error, FileNotFoundError) and "/" in name and path.is_file():
            return message(
                "command_interpreter_missing",
                "The command could not start: the interpreter of %(name)s is missing, "
                "or its #! line ends in CRLF.",
                name=name,
            )
        cause = f"{error.strerror} ({name})" if name else error.strerror
        return message(
            "command_not_started", "The command could not start: %(cause)s.", cause=cause
        )

    def _wait(
        self, started: Started, output: Callable[[bytes], None], meter: Meter | None = None
    ) -> int:
        """Hand what the command prints to *output* until it has ended. Returns its exit code."""
        process, reader = started
        meter = meter or Meter(process.pid, None, self._pids)
        try:
            self._adopt(process.pid)
            printed = _OutputPipe(reader, output)
            while True:
                printed.relay(meter.pause)
                if (
                    code := _collect(process, meter, 0 if printed.open else meter.pause)
                ) is not None:
                    break
                if meter.must_kill():
                    self.kill()
            printed.relay(_POLL)  # time for a filter such as `tee` to finish
            if printed.open or self._stopped or send(-process.pid, 0):
                self._outlast(printed)
        except BaseException:
            self.kill()
            process.wait()
            raise
        finally:
            self._release()
            os.close(reader)
        return code

    def _spawn(
        self, account: Account, env: Mapping[str, str], stdin_text: str, *, stderr: bool = True
    ) -> Started:
        """Start the command. After an error nothing is left behind."""
        line = self._target.command
        arguments = (self._target.shell, "-c", line) if isinstance(line, str) else line
        with ExitStack() as on_error, ExitStack() as always:
            reader, writer = os.pipe()
            on_error.callback(os.close, reader)
            always.callback(os.close, writer)
            self._pipe = os.fstat(reader).st_ino
            on_error.callback(self._release)
            # If the worker dies before it can name the process, the guardian finds it by its pipe.
            self._guardian.watch(self._pipe, 0, self._deadline)
            stdin = _readable(stdin_text.encode())
            always.callback(os.close, stdin)
            try:
                limited = with_original_limit(arguments, self._cwd, env)
                process = account.spawn(limited, self._cwd, env, stdin, writer, stderr=stderr)
            except ValueError:
                raise Failure(
                    message("command_invalid", "The command or its env holds a NUL or a bad name.")
                ) from None
            on_error.pop_all()
        return process, reader

    def _adopt(self, leader: int) -> None:
        with self._lock:
            self._leader = leader
            self._guardian.watch(self._pipe, leader, self._deadline)
            if self._killed:
                self._tree.kill()
            elif self._stopped:
                self._tree.terminate()

    def _outlast(self, printed: "_OutputPipe") -> None:
        """Return once nothing is left of a command whose first process has ended."""
        kill_at = math.inf  # after `stop`, the worker decides when to kill
        if not self._stopped and self._alive():
            self._note("ending the processes that the command left running")
            self.stop()
            kill_at = time.monotonic() + LEFTOVER_GRACE
        pause = 0.005
        while self._alive():
            if self._killed or time.monotonic() >= kill_at:
                self.kill()
            if printed.open:
                printed.relay(pause)
            else:
                time.sleep(pause)
            pause = min(2 * pause, _POLL)
        printed.relay(_POLL)

    def _alive(self) -> bool:
        with self._lock:
            return self._tree.alive()

    def _release(self) -> None:
        with self._lock:
            self._leader = 0
            self._guardian.forget(self._pipe)
            if self._traced:
                orphans.expect(self._traced.descendants())


class _OutputPipe:
    """The reading end of a command's output."""

    def __init__(self, descriptor: int, output: Callable[[bytes], None]) -> None:
        self.open = True
        self._descriptor = descriptor
        self._output = output
        self._poller = select.poll()
        self._poller.register(descriptor, select.POLLIN)

    def relay(self, seconds: float) -> None:
        """Hand on what comes within *seconds*, returning early once no one can print any more."""
        until = time.monotonic() + seconds
        while self.open and seconds > 0 and self._poller.poll(seconds * 1000):
            if data := os.read(self._descriptor, 1 << 16):
                self._output(data)
            self.open = bool(data)
            seconds = until - time.monotonic()


def _collect(process: subprocess.Popen[bytes], meter: Meter, seconds: float) -> int | None:
    """Like `Popen.wait` with a timeout, but it also tells *meter* what the process used."""
    try:
        pid, status, usage = os.wait4(process.pid, os.WNOHANG)
    except ChildProcessError:  # The application ignores SIGCHLD.
        return process.wait()
    if pid:
        process.returncode = os.waitstatus_to_exitcode(status)
        meter.add_final(usage)
    elif seconds:
        _await_exit(process.pid, seconds)
        return _collect(process, meter, 0)
    return process.returncode


def _await_exit(pid: int, seconds: float) -> None:
    try:
        descriptor = os.pidfd_open(pid)
    except (AttributeError, OSError):  # It needs Linux 5.3.
        time.sleep(min(seconds, 0.005))
        return
    try:
        poller = select.poll()
        poller.register(descriptor, select.POLLIN)
        poller.poll(seconds * 1000)
    finally:
        os.close(descriptor)


def _unnamed_file() -> IO[bytes]:
    """Open a temporary file, in memory where possible, because it will hold secret parameters."""
    if hasattr(os, "memfd_create"):  # A Python built for old Linux systems, as conda's, lacks it.
        return os.fdopen(os.memfd_create("stdin"), "w+b")
    return tempfile.TemporaryFile(dir="/dev/shm" if sys.platform == "linux" else None)  # noqa: S108


def _readable(data: bytes) -> int:
    """A descriptor that already holds *data*, so that no one waits for the command to read it."""
    reader, writer = os.pipe()
    try:
        os.set_blocking(writer, False)
        with suppress(BlockingIOError):
            if os.write(writer, data) == len(data):
                return reader
    finally:
        os.close(writer)
    os.close(reader)
    with _unnamed_file() as file:
        file.write(data)
        file.seek(0)
        return os.dup(file.fileno())
