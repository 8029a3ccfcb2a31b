"""What runs in the child: it takes requests from the worker, one at a time, until the worker ends.

The worker's socket arrives as standard input. Standard output and error are the job's output.
"""

import io
import os
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from multiprocessing.connection import Connection

from oncegate.adapters.outbound.outcomes import Failure
from oncegate.adapters.runners.function import FunctionRun
from oncegate.adapters.runners.importing import load
from oncegate.adapters.runners.isolated.references import Reference
from oncegate.domain.jobs.params import Argument
from oncegate.domain.jobs.targets import Python
from oncegate.domain.messages import message
from oncegate.domain.values import Frozen
from oncegate.ports.current import CurrentAttempt

_importing = threading.Event()  # set while this process, as a child, imports its job's module


class Request(Frozen):
    function: Python | Reference
    params: Mapping[str, Argument]
    attempt: CurrentAttempt
    argv: list[str]
    """The worker's own, for a module that reads its arguments when it is imported."""

    def find(self) -> Callable[..., object]:
        sys.argv = self.argv
        _importing.set()
        try:
            return (
                load(self.function) if isinstance(self.function, Python) else self.function.load()
            )
        finally:
            _importing.clear()


def refuse_worker_on_import() -> None:
    """A module that starts a worker when it is imported would start children without end."""
    if _importing.is_set():
        raise Failure(
            message(
                "isolated_starts_worker",
                "An isolated job's module must not start a worker when it is imported.",
            )
        )


def main() -> None:
    worker = Connection(os.dup(0))
    with open(os.devnull, "rb") as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)
    output = os.fdopen(os.dup(1), "wb")  # a copy, in case a job closes or redirects its own
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")

    def write(data: bytes) -> None:
        output.write(data)
        output.flush()

    with suppress(EOFError, ConnectionError):
        while True:
            request: Request = worker.recv()
            worker.send(FunctionRun(request.find, request.params, request.attempt, write).perform())
