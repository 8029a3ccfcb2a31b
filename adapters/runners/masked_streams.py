"""Masking what a Python job prints or logs to the standard streams of the worker's process."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from oncegate.adapters.runners.masked_output import MaskedOutput

_job_output: ContextVar[MaskedOutput | None] = ContextVar("job_output", default=None)


@contextmanager
def masking_streams(output: MaskedOutput) -> Iterator[None]:
    """Apply the job's mask to the text that this thread, or a task that it starts, writes.

    The streams get a new `write` and are not replaced, because logging handlers already hold them.
    """
    for stream in sys.stdout, sys.stderr:
        with suppress(AttributeError):  # A host may have no stream, or one that cannot be changed.
            if not isinstance(stream.write, _MaskedWrite):
                stream.write = _MaskedWrite(stream.write)  # type: ignore[method-assign]
    token = _job_output.set(output)
    try:
        yield
    finally:
        _job_output.reset(token)


class _MaskedWrite:
    def __init__(self, write: Callable[[str], int]) -> None:
        self._write = write

    def __call__(self, text: str) -> int:
        output = _job_output.get()
        if output is None or not isinstance(text, str):  # click probes a stream by writing bytes
            return self._write(text)
        self._write(output.mask.text(text))
        return len(text)
