"""What a run prints and reports, without its secrets."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from oncegate.domain.runs.executions import Outcome
from oncegate.domain.runs.masking import Mask, MaskedStream
from oncegate.domain.values import replace


class MaskedOutput:
    def __init__(self, output: Callable[[bytes], None], make_mask: Callable[[], Mask]) -> None:
        """The mask is made on first use, so a run that says nothing does not pay for it."""
        self._output = output
        self._make_mask = make_mask
        self._mask: Mask | None = None
        self._stream: MaskedStream | None = None

    @property
    def mask(self) -> Mask:
        if self._mask is None:
            self._mask = self._make_mask()
        return self._mask

    def write(self, data: bytes) -> None:
        self._stream = self._stream or MaskedStream(self.mask)
        if safe := self._stream.feed(data):
            self._output(safe)

    def note(self, text: str) -> None:
        """Add a line of our own. It bypasses the mask, where it could cut a secret in two."""
        self._output(f"\n[oncegate: {text}]\n".encode())

    def flush(self) -> None:
        """Pass on what was held back, once the job can print no more."""
        if self._stream and (rest := self._stream.feed(b"", final=True)):
            self._output(rest)

    def finish(self, outcome: Outcome) -> Outcome:
        self.flush()
        if not outcome.reason:
            return outcome
        return replace(outcome, reason=self.mask.text(outcome.reason))


_job_output: ContextVar[MaskedOutput | None] = ContextVar("job_output", default=None)


@contextmanager
def masking_streams(output: MaskedOutput) -> Iterator[None]:
    """Apply the job's mask to the text that this thread, or a task that it starts, writes.

    The streams get a new `write` and are not replaced, because logging handlers already hold them.
    """
    for stream in sys.stdout, sys.stderr:
        if not isinstance(getattr(stream, "write", None), _MaskedWrite):
            # A host may have no stream, or one that cannot be changed.
            with suppress(AttributeError):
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
