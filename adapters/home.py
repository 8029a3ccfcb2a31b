"""The `Home` port on a folder."""

import os
import secrets
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from oncegate.adapters.disk import sync, sync_descriptor
from oncegate.domain.errors import Misconfigured
from oncegate.domain.secret import Secret
from oncegate.domain.upkeep.locations import MIN_PEPPER, PEPPERS_FILE, SETTINGS_FILE

_PRIVATE = PEPPERS_FILE, ".peppers*", "oncegate.db*", "evidence", "spool"


class FolderHome:
    """*pepper* and *old_peppers* are the settings of those names."""

    def __init__(
        self, path: Path, pepper: Secret | None = None, old_peppers: Sequence[Secret] = ()
    ) -> None:
        self.path, self.old_peppers = path, old_peppers
        self._pepper, self._file = pepper, path / PEPPERS_FILE
        self.pepper_file = self._file if pepper is None else None

    def make(self) -> None:
        """A folder that also holds other things keeps its mode, and git ignores only our files."""
        self.path.mkdir(0o700, parents=True, exist_ok=True)
        gitignore = self.path / ".gitignore"
        lines = gitignore.read_bytes().split() if gitignore.exists() else []
        if b"*" in lines or not os.access(self.path, os.W_OK):
            return
        ours = *_PRIVATE, SETTINGS_FILE, gitignore.name
        if all(any(map(path.match, ours)) for path in self.path.iterdir()):
            self.path.chmod(0o700)
            missing = ["*"]
        else:
            missing = [f"/{name}" for name in _PRIVATE if f"/{name}".encode() not in lines]
        if missing:
            with gitignore.open("a") as file:
                if lines:
                    file.write("\n")  # The file may not end with a newline.
                file.writelines(f"{rule}\n" for rule in missing)

    def require_own(self, file: Path) -> None:
        if file.exists() and (owner := file.stat().st_uid) != os.geteuid():
            raise Misconfigured(
                f"{file} belongs to the user with id {owner}; run this as that user."
            )

    def has_peppers(self) -> bool:
        return self._pepper is not None or self._file.exists()

    def peppers(self) -> Sequence[Secret]:
        return [*self.old_peppers, *(self._read() if self._pepper is None else [self._pepper])]

    def make_first_pepper(self) -> None:
        draft = self._draft([_new_pepper()])
        try:
            with suppress(FileExistsError):
                os.link(draft, self._file)
        finally:
            draft.unlink()
        sync(self.path)

    def add_pepper(self) -> None:
        self.save_peppers([*self._read(), _new_pepper()])

    def save_peppers(self, peppers: Sequence[Secret]) -> None:
        self._draft(peppers).replace(self._file)
        sync(self.path)

    def _read(self) -> list[Secret]:
        try:
            words = self._file.read_text("utf-8-sig").split()
        except (OSError, UnicodeDecodeError):
            words = []
        if not words or min(map(len, words)) < MIN_PEPPER:
            raise Misconfigured(
                f"The setting 'pepper' is missing: {self._file} cannot be read or holds none, "
                "and ONCEGATE_PEPPER is not set."
            )
        return [Secret(word) for word in words]

    def _draft(self, peppers: Sequence[Secret]) -> Path:
        """Write a temporary file that only its owner can read, and flush it to disk."""
        with tempfile.NamedTemporaryFile(
            "w", encoding="utf-8", dir=self.path, prefix=".peppers", delete=False
        ) as file:
            file.writelines(f"{pepper.value}\n" for pepper in peppers)
            file.flush()
            sync_descriptor(file.fileno())
        return Path(file.name)


def _new_pepper() -> Secret:
    return Secret(secrets.token_urlsafe(32))
