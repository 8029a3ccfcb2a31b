"""The worker's side of its guardian: a process that kills commands whose worker died or froze."""

import os
import select
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress

from oncegate.adapters.outbound.outcomes import Failure, Shortage
from oncegate.adapters.outbound.shortage import is_shortage
from oncegate.adapters.runners import tree
from oncegate.domain.messages import message

_PATIENCE = 10


class Guardian:
    """The process starts with the first command, and is replaced if a write to it fails."""

    def __init__(self, keep_open: Callable[[], Sequence[int]] = tuple) -> None:
        """The process holds the descriptors of *keep_open* until it has killed the commands."""
        self._keep_open = keep_open
        self._reset()
        _guardians.add(self)

    def watch(self, pipe: int, leader: int, deadline: float) -> None:
        """Have `Tree(leader, pipe)` killed at *deadline*, or as soon as this process ends."""
        with self._lock:
            self._watched[pipe] = order = f"{pipe} {leader} {deadline}\n".encode()
            if not self._tell(order):
                self._replace()

    def forget(self, pipe: int) -> None:
        with self._lock, suppress(Failure):
            if self._watched.pop(pipe, None) and not self._tell(b"%d\n" % pipe):
                self._replace()

    def close(self) -> None:
        with self._lock:
            self._watched.clear()
            self._dismiss(_PATIENCE)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._watched: dict[int, bytes] = {}
        self._process: subprocess.Popen[bytes] | None = None

    def _tell(self, order: bytes) -> bool:
        if self._process and self._process.stdin:
            with suppress(OSError):
                return os.write(self._process.stdin.fileno(), order) == len(order)
        return False

    def _replace(self) -> None:
        if self._process:
            # Kill it first: it treats a closed pipe as the worker's death, and would kill the jobs.
            self._process.kill()
        self._dismiss(_PATIENCE)
        failure = Failure(
            message("guardian_failed", "The process that guards commands could not be started.")
        )
        try:
            self._process = process = subprocess.Popen(  # noqa: S603
                [sys.executable, "-I", "-S", tree.__file__, str(os.getpid())],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                cwd="/",
                pass_fds=self._keep_open(),
                env={name: os.environ[name] for name in os.environ if "LIBRARY_PATH" in name},
                start_new_session=True,  # out of reach of Ctrl-C and of a kill of the whole group
            )
            assert process.stdin and process.stdout  # noqa: S101, PT018
            with process.stdout as greeting:
                poller = select.poll()
                poller.register(greeting, select.POLLIN)
                ready = poller.poll(_PATIENCE * 1000) and greeting.read(1) == b"!"
            if ready and self._tell(b"".join(self._watched.values())):
                os.set_blocking(process.stdin.fileno(), False)
                return
        except OSError as error:
            if is_shortage(error):
                failure = Shortage()
        self._dismiss(0)
        raise failure

    def _dismiss(self, patience: float) -> None:
        if process := self._disown():
            with suppress(subprocess.TimeoutExpired):
                process.wait(patience)
            process.kill()
            process.wait()

    def _disown(self) -> subprocess.Popen[bytes] | None:
        process, self._process = self._process, None
        if process and process.stdin:
            process.stdin.close()
        return process


def _after_fork() -> None:
    """A fork must neither keep its parent's guardian waiting nor give it orders."""
    for guardian in _guardians:
        if process := guardian._disown():
            process.returncode = 0  # it is the parent's child, so the fork must not wait for it
        guardian._reset()


_guardians: weakref.WeakSet[Guardian] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
