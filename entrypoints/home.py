"""The home folder, and the peppers that are kept in it."""

import os
import secrets
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from oncegate.domain.errors import Misconfigured
from oncegate.domain.secret import Secret
from oncegate.entrypoints.settings import FILE, MIN_PEPPER, Settings

PEPPERS = "peppers"
_PRIVATE = PEPPERS, ".peppers*", "oncegate.db*", "evidence"


def is_needed(home: Path, settings: Settings) -> bool:
    """A node that is given its pepper, and keeps its data elsewhere, does without one."""
    places = Path(settings.database.value), settings.evidence_dir
    return settings.pepper is None or any(place.is_relative_to(home) for place in places)


def make(home: Path) -> None:
    """A folder that is in other use too keeps its mode, and hides only our files from git."""
    home.mkdir(0o700, parents=True, exist_ok=True)
    gitignore = home / ".gitignore"
    lines = gitignore.read_bytes().split() if gitignore.exists() else []
    if b"*" in lines or not os.access(home, os.W_OK):
        return
    ours = *_PRIVATE, FILE, gitignore.name
    if all(any(map(path.match, ours)) for path in home.iterdir()):
        home.chmod(0o700)
        missing = ["*"]
    else:
        missing = [f"/{name}" for name in _PRIVATE if f"/{name}".encode() not in lines]
    if missing:
        with gitignore.open("a") as file:
            print(*[""] * bool(lines), *missing, sep="\n", file=file)


def require_own(path: Path) -> None:
    """Replaced by another user, root too, the file would be out of its owner's reach."""
    if path.exists() and (owner := path.stat().st_uid) != os.geteuid():
        raise Misconfigured(f"{path} belongs to the user with id {owner}; run this as that user.")


def peppers(home: Path, settings: Settings) -> Sequence[Secret]:
    """Oldest first. The `pepper` setting stands in for the file."""
    if settings.pepper is not None:
        return [*settings.old_peppers, settings.pepper]
    return [*settings.old_peppers, *_read(home / PEPPERS)]


def make_first_pepper(home: Path) -> None:
    draft = _draft(home, [_new()])
    try:
        with suppress(FileExistsError):  # of several processes at once, one wins
            os.link(draft, home / PEPPERS)
    finally:
        draft.unlink()
    sync(home)


def add_pepper(home: Path) -> None:
    """The caller keeps other rotations out."""
    save_peppers(home, [*_read(home / PEPPERS), _new()])


def save_peppers(home: Path, peppers: Sequence[Secret]) -> None:
    _draft(home, peppers).replace(home / PEPPERS)
    sync(home)


def _new() -> Secret:
    return Secret(secrets.token_urlsafe(32))


def _read(path: Path) -> list[Secret]:
    try:
        words = path.read_text("utf-8-sig").split()
    except (OSError, UnicodeDecodeError):
        words = []
    if not words or min(map(len, words)) < MIN_PEPPER:
        raise Misconfigured(
            f"The setting 'pepper' is missing: {path} cannot be read or holds none, "
            "and ONCEGATE_PEPPER is not set."
        )
    return [Secret(word) for word in words]


def _draft(home: Path, peppers: Sequence[Secret]) -> Path:
    """A whole file, on disk and for the owner alone."""
    with tempfile.NamedTemporaryFile("w", dir=home, prefix=".peppers", delete=False) as file:
        file.writelines(f"{pepper.value}\n" for pepper in peppers)
        file.flush()
        os.fsync(file.fileno())
    return Path(file.name)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
