"""Command jobs.

A timeout or a cancellation sends SIGTERM to the command's whole tree, and later SIGKILL. The run
ends only when all of the tree has. If the worker dies, or its lease runs out, the guardian sends
SIGKILL. What a command leaves running when it exits is ended too; the exit code still decides.

Out of reach are a process of another user, a daemon that has left the session, its parent and the
output behind, and work handed to a service such as Docker. After an ordinary exit the tree is
searched only if something remains in the process group or holds the output. On systems other than
Linux the tree is just the process group.
"""

import json
import math
import os
import select
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from oncegate.adapters.outbound.environment import inherited, reveal
from oncegate.adapters.outbound.outcomes import OVERDUE, STOPPED, Failure
from oncegate.adapters.runners.guardian import Guardian
from oncegate.adapters.runners.tree import Tree, send
from oncegate.domain.executions import Outcome, Status
from oncegate.domain.params import to_text
from oncegate.domain.targets import Command
from oncegate.ports.runner import Task

LEFTOVER_GRACE = 2.0
"""Seconds between SIGTERM and SIGKILL for what a command leaves running."""

_GLANCE = 0.25
_LEFTOVERS = b"\n[oncegate: ending the processes that the command left running]\n"


class CommandRun:
    def __init__(
        self, task: Task, target: Command, output: Callable[[bytes], None], guardian: Guardian
    ) -> None:
        self._task = task
        self._target = target
        self._output = output
        self._guardian = guardian
        self._lock = threading.Lock()
        self._deadline = math.inf
        self._stopped = self._killed = False
        self._pipe = 0
        self._leader = 0  # set only while the command may be signalled
        self._traced: Tree | None = None

    def perform(self) -> Outcome:
        try:
            with ExitStack() as cleanup:
                code = self._run(cleanup)
        except Failure as failure:
            return failure.outcome
        except OSError as error:
            return Outcome(Status.FAILED, f"The command could not start: {self._cause(error)}.")
        except Exception as error:  # its text could quote the environment
            return Outcome(Status.FAILED, f"The command could not run: {type(error).__name__}.")
        if code == 0:
            return Outcome(Status.SUCCESS, exit_code=0)
        if code > 0:
            return Outcome(Status.FAILED, f"The command exited with code {code}.", code)
        if time.monotonic() >= self._deadline:
            return Outcome(Status.FAILED, OVERDUE, code)
        name = next((known.name for known in signal.Signals if known == -code), f"signal {-code}")
        return Outcome(Status.FAILED, f"The command was ended by {name}.", code)

    def stop(self) -> None:
        with self._lock:
            if self._leader and not self._stopped:
                self._tree.terminate()
            self._stopped = True

    def kill(self) -> None:
        with self._lock:
            self._stopped = self._killed = True
            if self._leader:
                self._tree.kill()

    def allow_until(self, deadline: float, /) -> None:
        with self._lock:
            self._deadline = deadline
            if self._leader:
                try:
                    self._guardian.watch(self._pipe, self._leader, deadline)
                except Failure:
                    self._tree.kill()  # nothing runs unguarded

    @property
    def _tree(self) -> Tree:
        self._traced = self._traced or Tree(self._leader, self._pipe)
        return self._traced

    def _cause(self, error: OSError) -> str:
        name = str(error.filename or "")
        path = Path(self._target.cwd, name)
        if isinstance(error, FileNotFoundError) and "/" in name and path.is_file():
            return f"the interpreter of {name} is missing, or its #! line ends in CRLF"
        return f"{error.strerror} ({name})" if name else f"{error.strerror}"

    def _run(self, cleanup: ExitStack) -> int:
        if self._stopped or time.monotonic() >= self._deadline:
            raise Failure(STOPPED if self._stopped else OVERDUE)
        reader, writer = os.pipe()
        cleanup.callback(os.close, reader)
        try:
            self._pipe = os.fstat(reader).st_ino
            cleanup.callback(self._release)
            # Should the worker die before it can name the process, the pipe leads to it.
            self._guardian.watch(self._pipe, 0, self._deadline)
            process = self._spawn(writer)
        finally:
            os.close(writer)
        try:
            self._adopt(process.pid)
            printed = _Printed(reader, self._output)
            while printed.open and process.poll() is None:
                printed.relay(_GLANCE)
            code = process.wait()
            printed.relay(_GLANCE)  # time for a filter such as `tee` to finish
            if printed.open or self._stopped or send(-process.pid, 0):
                self._outlast(printed)
        except BaseException:
            self.kill()
            process.wait()
            raise
        return code

    def _spawn(self, stdout: int) -> subprocess.Popen[bytes]:
        task, target = self._task, self._target
        env = inherited()
        env.update((name, reveal(setting)) for name, setting in target.env.items())
        for name, value in task.params.items():
            env[f"ONCEGATE_PARAM_{name.upper()}"] = to_text(value)
        env["ONCEGATE_EXECUTION_ID"] = task.execution_id
        env["ONCEGATE_JOB"] = task.job_name
        env["ONCEGATE_ATTEMPT"] = str(task.attempt)
        stdin = _readable(json.dumps(dict(task.params), ensure_ascii=False).encode() + b"\n")
        try:
            return subprocess.Popen(  # noqa: S603
                target.command,
                shell=isinstance(target.command, str),
                stdin=stdin,
                stdout=stdout,
                stderr=stdout,
                cwd=target.cwd,
                env=env,
                start_new_session=True,
            )
        except ValueError:
            raise Failure("The command or its env holds a NUL or a bad name.") from None
        finally:
            os.close(stdin)

    def _adopt(self, leader: int) -> None:
        with self._lock:
            self._leader = leader
            self._guardian.watch(self._pipe, leader, self._deadline)
            if self._killed:
                self._tree.kill()
            elif self._stopped:
                self._tree.terminate()

    def _outlast(self, printed: "_Printed") -> None:
        """Return once nothing is left of a command whose first process has ended."""
        kill_at = math.inf  # after `stop`, how long to wait is for the worker to say
        if not self._stopped and self._alive():
            self._output(_LEFTOVERS)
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
            pause = min(2 * pause, _GLANCE)
        printed.relay(_GLANCE)

    def _alive(self) -> bool:
        with self._lock:
            return self._tree.alive()

    def _release(self) -> None:
        with self._lock:
            self._leader = 0
            self._guardian.forget(self._pipe)


class _Printed:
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
    with tempfile.TemporaryFile() as file:
        file.write(data)
        file.seek(0)
        return os.dup(file.fileno())
