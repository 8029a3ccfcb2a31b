"""The child processes, and those of them that wait to be used again."""

import math
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Hashable, Mapping
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection

from oncegate.adapters.outbound.outcomes import Failure
from oncegate.adapters.runners import importing, orphans
from oncegate.adapters.runners.guardian import Guardian
from oncegate.adapters.runners.isolated import program
from oncegate.adapters.runners.tree import Tree

MAX_IDLE = 8
EXIT_SECONDS = 2.0
"""How long an idle child gets to run its exit handlers."""

# The arguments are only the import path. The function and its parameters go through the socket.
_START = f"import sys; sys.path[:] = sys.argv[1:]; from {program.__name__} import main; main()"


class Child:
    """A new interpreter. A fork would inherit the worker's threads' locks and its connections."""

    def __init__(self, guardian: Guardian, environ: Mapping[str, str]) -> None:
        self._guardian = guardian
        with ExitStack() as on_error, ExitStack() as always:
            self.output, writer = os.pipe()
            on_error.callback(os.close, self.output)
            always.callback(os.close, writer)
            os.set_blocking(self.output, False)
            self._pipe = os.fstat(self.output).st_ino
            ours, theirs = map(always.enter_context, socket.socketpair())
            for end in ours, theirs:
                end.setblocking(True)  # whatever default timeout the application has set
            self.process = subprocess.Popen(  # noqa: S603
                [sys.executable, "-u", "-c", _START, *importing.original_path()],
                stdin=theirs.fileno(),
                stdout=writer,
                stderr=writer,
                env=environ,
                start_new_session=True,  # so that Ctrl-C reaches only the worker, which drains
            )
            self.connection = Connection(ours.detach())
            on_error.pop_all()
        self.tree = Tree(self.process.pid, self._pipe)

    def guard(self, deadline: float = math.inf) -> None:
        """Have the guardian kill the child at *deadline*, or as soon as the worker dies."""
        self._guardian.watch(self._pipe, self.process.pid, deadline)

    def end(self, patience: float = 0) -> None:
        """Give the child *patience* seconds to exit, then kill it and all that it has started."""
        self.connection.close()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(patience)
        self.tree.kill()
        self.process.wait()
        while self.tree.alive():
            time.sleep(0.01)
            self.tree.kill()
        self._guardian.forget(self._pipe)
        orphans.expect(self.tree.descendants())
        os.close(self.output)


class Children:
    """A child only ever runs one job, so no job sees the state or the late output of another."""

    def __init__(self, guardian: Guardian, environ: Mapping[str, str]) -> None:
        self._guardian = guardian
        self._environ = environ
        self._lock = threading.Lock()
        self._idle: list[tuple[Hashable, Child]] = []  # the longest idle first

    def take(self, job: Hashable) -> Child:
        while child := self._take_idle(job):
            if child.process.poll() is None:
                return child
            child.end()
        return Child(self._guardian, self._environ)

    def give_back(self, job: Hashable, child: Child) -> None:
        try:
            child.guard()
        except Failure:  # without a guardian it could outlive the worker
            child.end()
            return
        with self._lock:
            self._idle.append((job, child))
            surplus, self._idle = self._idle[:-MAX_IDLE], self._idle[-MAX_IDLE:]
        for _, oldest in surplus:
            oldest.end(EXIT_SECONDS)

    def close(self) -> None:
        with self._lock:
            idle, self._idle = self._idle, []
        for _, child in idle:
            child.connection.close()  # all of them first, so that they exit side by side
        deadline = time.monotonic() + EXIT_SECONDS
        for _, child in idle:
            child.end(max(0, deadline - time.monotonic()))

    def _take_idle(self, job: Hashable) -> Child | None:
        with self._lock:
            for entry in reversed(self._idle):
                if entry[0] == job:
                    self._idle.remove(entry)
                    return entry[1]
        return None
