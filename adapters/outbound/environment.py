"""What a job may take from the worker's machine, whose environment holds the gate's own secrets."""

import os
import stat
from typing import assert_never

from oncegate.adapters.outbound.outcomes import Failure, Shortage
from oncegate.adapters.outbound.shortage import is_shortage
from oncegate.domain.jobs.targets import FromEnv, SecretEnv, SecretFile, Setting
from oncegate.domain.messages import message
from oncegate.domain.secret import Secret

MAX_SECRET_FILE = 64 * 1024

_INHERITED = frozenset({"PATH", "HOME", "LANG", "LANGUAGE", "TZ", "TMPDIR", "TMP", "TEMP"})


def inherited() -> dict[str, str]:
    return {
        name: os.environ[name] for name in os.environ if name in _INHERITED or name[:3] == "LC_"
    }


def reveal(setting: Setting) -> str:
    """The setting's value at this moment. Raises `Failure` if it cannot be read."""
    match setting:
        case Secret(value):
            return value
        case FromEnv(name) | SecretEnv(name):
            return _variable(name)
        case SecretFile(path):
            return _file(path)
        case _:
            assert_never(setting)


def _variable(name: str) -> str:
    if (value := os.environ.get(name)) is None:
        raise Failure(
            message(
                "variable_missing", "The worker's environment has no variable %(name)s.", name=name
            )
        )
    return value


def _file(path: str) -> str:
    try:
        # Without O_NONBLOCK, opening a named pipe would hold the run beyond any timeout.
        with open(path, "rb", opener=lambda at, flags: os.open(at, flags | os.O_NONBLOCK)) as file:
            regular = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
            data = file.read(MAX_SECRET_FILE + 1) if regular else None
    except OSError as error:
        if is_shortage(error):
            raise Shortage from None
        raise Failure(
            message(
                "secret_file_unreadable",
                "The secret file %(path)s cannot be read: %(cause)s.",
                path=path,
                cause=error.strerror,
            )
        ) from None
    if data is None or len(data) > MAX_SECRET_FILE:
        raise Failure(
            message(
                "secret_file_unfit",
                "The secret file %(path)s must be a regular file of at most 64 KiB.",
                path=path,
            )
        )
    return secret_text(data)


def secret_text(data: bytes) -> str:
    """The text without the byte order mark and final line break that editors and programs add."""
    return data.decode("utf-8-sig", "surrogateescape").rstrip("\r\n")
