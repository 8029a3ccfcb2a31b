"""A run's secrets: read when it starts, and masked in all that it prints and reports."""

import os
from collections.abc import Callable
from dataclasses import replace

from oncegate.adapters.outbound.environment import reveal
from oncegate.domain.executions import Outcome
from oncegate.domain.masking import Mask, MaskedStream
from oncegate.domain.targets import SecretEnv, SecretFile, Setting, Target, settings


class MaskedOutput:
    """A run gets its values through `reveal`, so what is masked is exactly what it was given."""

    def __init__(self, output: Callable[[bytes], None]) -> None:
        self.mask = Mask()
        self._stream = MaskedStream(self.mask)
        self._output = output

    def reveal(self, target: Target) -> dict[Setting, str]:
        """Read each of the target's values, and mask the secret ones from now on."""
        values = {setting: reveal(setting) for setting in settings(target)}
        self.mask = Mask(
            os.fsencode(value)
            for setting, value in values.items()
            if isinstance(setting, SecretEnv | SecretFile)
        )
        self._stream = MaskedStream(self.mask)
        return values

    def write(self, data: bytes) -> None:
        if safe := self._stream.feed(data):
            self._output(safe)

    def note(self, text: str) -> None:
        """Add a line of our own. It bypasses the mask, where it could cut a secret in two."""
        self._output(f"\n[oncegate: {text}]\n".encode())

    def flush(self) -> None:
        """Pass on what was held back, once the job can print no more."""
        if rest := self._stream.feed(b"", final=True):
            self._output(rest)

    def finish(self, outcome: Outcome) -> Outcome:
        self.flush()
        return replace(outcome, reason=outcome.reason and self.mask.text(outcome.reason))
