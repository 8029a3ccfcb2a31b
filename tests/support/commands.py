"""The command line, run in the test's own process."""

import io
import json
import os
import sys
from dataclasses import dataclass

from oncegate.entrypoints.cli import main


@dataclass(frozen=True)
class Result:
    status: int
    out: str
    err: str

    def refused(self, status=1):
        """The one line that it printed."""
        assert (self.status, self.out, self.err.count("\n")) == (status, "", 1), self
        return self.err.strip()


class Commands:
    def __init__(self, home, capsys, monkeypatch):
        self.home, self._capsys, self._monkeypatch = home, capsys, monkeypatch
        for name in [name for name in os.environ if name.startswith("ONCEGATE_")]:
            monkeypatch.delenv(name)

    def __call__(self, *words, stdin=b""):
        self._monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        status = main(["--home", str(self.home), *map(str, words)])
        return Result(status, *self._capsys.readouterr())

    def text(self, *words, **options):
        result = self(*words, **options)
        assert result.status == 0, result
        return result.out

    def json(self, *words, **options):
        return json.loads(self.text(*words, "--json", **options))
