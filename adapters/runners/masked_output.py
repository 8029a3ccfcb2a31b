"""What a run prints and reports, without its secrets."""

from collections.abc import Callable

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
