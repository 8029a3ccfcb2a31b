"""Logs are JSON lines of ids, routes, result codes and durations. They hold no outside text."""

import asyncio
import logging
import sys
import time
import traceback
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from pydantic_core import to_json

from oncegate.domain.errors import Misconfigured, Unavailable

Sink = Callable[[int, bytes], None]

_logger = logging.getLogger("oncegate")


def to_logging(level: int, line: bytes) -> None:
    """In a host application, whose logging decides."""
    _logger.log(level, "%s", line.decode())


def to_stderr(level: int, line: bytes) -> None:
    with suppress(OSError):  # a full disk under the log must not stop the service
        sys.stderr.buffer.write(line + b"\n")
        sys.stderr.buffer.flush()


class Batched:
    """A sink that passes on the lines of one turn of *loop* together. Any thread may use it."""

    def __init__(self, sink: Sink, loop: asyncio.AbstractEventLoop) -> None:
        self._sink, self._loop = sink, loop
        self._lines: deque[bytes] = deque()
        self._due = False

    def __call__(self, level: int, line: bytes) -> None:
        self._lines.append(line)
        if not self._due:
            self._due = True
            with suppress(RuntimeError):  # the loop has closed, and its owner flushes
                self._loop.call_soon_threadsafe(self.flush)

    def flush(self) -> None:
        self._due = False
        if lines := [self._lines.popleft() for _ in range(len(self._lines))]:
            self._sink(logging.INFO, b"\n".join(lines))


class Log:
    def __init__(self, sink: Sink = to_logging) -> None:
        self.sink = sink

    def info(self, event: str, **facts: object) -> None:
        self._write(logging.INFO, "info", event, facts)

    def warning(self, event: str, **facts: object) -> None:
        self._write(logging.WARNING, "warning", event, facts)

    def failure(self, event: str, error: BaseException, **facts: object) -> None:
        """A stranger's message may hold a value, so only its type and place are logged."""
        facts["error"] = type(error).__name__
        if isinstance(error, Unavailable | Misconfigured):
            facts["cause"] = error.detail
        else:
            frames = traceback.walk_tb(error.__traceback__)
            facts["stack"] = [f"{frame.f_code.co_filename}:{line}" for frame, line in frames]
        self._write(logging.ERROR, "error", event, facts)

    def _write(self, level: int, name: str, event: str, facts: dict[str, object]) -> None:
        stamp = time.time_ns() // 1_000_000
        self.sink(level, to_json({"timestamp": stamp, "level": name, "event": event, **facts}))
