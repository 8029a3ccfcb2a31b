"""The log: JSON lines, for a host application's `oncegate` logger or for stderr."""

import logging
import os
import time
import traceback
from contextvars import Context, copy_context

import msgspec

from oncegate.adapters.telemetry.backlog import Backlog
from oncegate.domain.errors import Misconfigured, Unavailable

_LIBRARIES = "uvicorn", "asyncio", "passlib", "psycopg", "python_multipart", "sqlalchemy"
_STDERR = 2
_to_json = msgspec.json.Encoder(enc_hook=str).encode

_logger = logging.getLogger("oncegate")


class JsonLog:
    def __init__(self) -> None:
        self._to_host = Backlog(_handle_records, self._report_loss)
        self._to_stderr: Backlog[bytes] | None = None

    @property
    def dropped(self) -> int:
        return (self._to_stderr or self._to_host).dropped

    def info(self, event: str, **facts: object) -> None:
        self._write(logging.INFO, "info", event, facts)

    def warning(self, event: str, **facts: object) -> None:
        self._write(logging.WARNING, "warning", event, facts)

    def failure(self, event: str, error: BaseException, **facts: object) -> None:
        facts["error"] = type(error).__name__
        if isinstance(error, Unavailable | Misconfigured):
            facts["cause"] = error.detail
        else:
            frames = traceback.walk_tb(error.__traceback__)
            facts["stack"] = [f"{frame.f_code.co_filename}:{line}" for frame, line in frames]
        self._write(logging.ERROR, "error", event, facts)

    def use_stderr(self) -> None:
        self._to_stderr = self._to_stderr or Backlog(_write_to_stderr, self._report_loss)
        for logger in map(logging.getLogger, _LIBRARIES):
            logger.handlers, logger.propagate = [_LibraryHandler(self)], False

    def flush(self) -> None:
        (self._to_stderr or self._to_host).flush()

    def _write(self, level: int, name: str, event: str, facts: dict[str, object]) -> None:
        if self._to_stderr is None and not _logger.isEnabledFor(level):
            return
        stamp, urgent = time.time_ns() // 1_000_000, level > logging.INFO
        line = _to_json({"timestamp": stamp, "level": name, "event": event, **facts})
        if self._to_stderr is not None:
            self._to_stderr.put(line, urgent=urgent)
        else:
            record = _logger.makeRecord(
                _logger.name, level, __file__, 0, "%s", (line.decode(),), None
            )
            self._to_host.put((copy_context(), record), urgent=urgent)

    def _report_loss(self, count: int) -> None:
        self.warning("log_lines_dropped", count=count)


class _LibraryHandler(logging.Handler):
    """A library's message may quote a request, so only the place that it came from is logged."""

    def __init__(self, log: JsonLog) -> None:
        super().__init__(logging.WARNING)
        self._log = log

    def emit(self, record: logging.LogRecord) -> None:
        place = f"{record.pathname}:{record.lineno}"
        if record.exc_info and record.exc_info[1]:
            self._log.failure("library", record.exc_info[1], place=place)
        else:
            self._log.warning("library", place=place)


def _handle_records(records: list[tuple[Context, logging.LogRecord]]) -> None:
    """A host's filters often read a trace id from the context in which the line was logged."""
    for context, record in records:
        context.run(_logger.handle, record)


def _write_to_stderr(lines: list[bytes]) -> None:
    """Bypass `sys.stderr`, because a blocked write would hold its lock and prevent the exit."""
    unwritten = memoryview(b"\n".join([*lines, b""]))
    while unwritten:
        unwritten = unwritten[os.write(_STDERR, unwritten) :]
