"""The command line, run in the test's own process."""

import io
import json
import os
import sys
from dataclasses import dataclass

from oncegate.entrypoints.cli import main
from tests.support.logins import PASSWORD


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

    @property
    def before(self):
        return ["--home", str(self.home)]

    def __call__(self, *words, stdin=b""):
        self._monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        status = main([*self.before, *map(str, words)])
        return Result(status, *self._capsys.readouterr())

    def text(self, *words, **options):
        result = self(*words, **options)
        assert result.status == 0, result
        return result.out

    def json(self, *words, **options):
        return json.loads(self.text(*words, "--json", **options))


class RemoteCommands(Commands):
    """The command line on a laptop, which keeps its sessions below *folder*."""

    def __init__(self, url, folder, capsys, monkeypatch):
        super().__init__(None, capsys, monkeypatch)
        self.url, self.sessions = url, folder / "oncegate" / "sessions"
        monkeypatch.setenv("XDG_CONFIG_HOME", str(folder))

    @property
    def before(self):
        return ["--url", self.url]

    def login(self, name="ada", *more, lines=(PASSWORD,)):
        stdin = "\r\n".join(lines).encode()
        return self("login", "--username", name, "--password-stdin", *more, stdin=stdin)
