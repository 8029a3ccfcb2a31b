"""The sessions that `oncegate login` keeps: one file for each gate, which only its owner reads."""

import hashlib
import os
import tempfile
from pathlib import Path

import msgspec
import platformdirs

from oncegate.domain.errors import Misconfigured
from oncegate.domain.values import Frozen, Hidden
from oncegate.entrypoints import connecting


class SavedSession(Frozen):
    url: str
    """The only gate to which the session is sent."""
    cookie: Hidden[str]
    ca_file: str | None = None


def gate_url(url: str) -> str:
    """One spelling for each gate. It refuses plain HTTP, unless the host is loopback."""
    return str(connecting.checked_url(url)).rstrip("/")


def save(session: SavedSession) -> None:
    _folder().mkdir(0o700, parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=_folder())  # Its mode is 0600.
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(msgspec.json.encode(session))
        Path(draft).replace(_path(session.url))
    finally:
        Path(draft).unlink(missing_ok=True)


def find(url: str) -> SavedSession | None:
    return _read(_path(url))


def every() -> list[SavedSession]:
    found = filter(None, map(_read, _folder().glob("*.json")))
    return sorted(found, key=lambda each: each.url)


def forget(url: str) -> None:
    _path(url).unlink(missing_ok=True)


def _read(path: Path) -> SavedSession | None:
    """A file that is damaged, or is under another gate's name, counts as no session."""
    try:
        session = msgspec.json.decode(path.read_bytes(), type=SavedSession)
    except (FileNotFoundError, ValueError):
        return None
    except OSError as error:
        raise Misconfigured(f"Cannot read the session in {path}: {error.strerror}.") from None
    is_sound = session.cookie.isascii() and session.cookie.isprintable()
    return session if is_sound and path == _path(session.url) else None


def _path(url: str) -> Path:
    return _folder() / f"{hashlib.sha256(url.encode()).hexdigest()[:32]}.json"


def _folder() -> Path:
    return platformdirs.user_config_path("oncegate") / "sessions"
