"""The `Backups` port on folders. Each is laid out like a home, and has a manifest.

manifest.json       the time, the version, and the digest of every other file
oncegate.db         the database
evidence/<sha256>   the files that it refers to
peppers             only if they were asked for
"""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Annotated, BinaryIO, Literal

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from oncegate.adapters.disk import sync
from oncegate.domain.errors import Conflict, Damaged, Invalid
from oncegate.domain.secret import Secret
from oncegate.domain.upkeep.locations import PEPPERS_FILE
from oncegate.ports.home import Home

MANIFEST, DATABASE, EVIDENCE = "manifest.json", "oncegate.db", "evidence"

# A digest becomes a file's name, so it must not be able to name a file outside the backup.
Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


class Manifest(BaseModel):
    format: Literal[1] = 1
    time: AwareDatetime
    version: str
    database: Digest
    evidence: list[Digest]
    peppers: Digest | None


class FolderBackups:
    def __init__(self, as_home: Callable[[Path], Home]) -> None:
        self._as_home = as_home

    @contextmanager
    def draft(self, path: Path) -> Iterator["FolderDraft"]:
        if os.path.lexists(path):
            raise Conflict(f"{path} exists, and a backup never overwrites.")
        with tempfile.TemporaryDirectory(prefix=".oncegate-partial-", dir=path.parent) as scratch:
            yield FolderDraft(self._as_home(Path(scratch, "backup")), path)

    def open(self, path: Path) -> "BackupFolder":
        if not path.is_dir():
            raise Invalid(f"There is no folder {path}; a backup is a folder that 'db backup' made.")
        try:
            manifest = Manifest.model_validate_json((path / MANIFEST).read_bytes())
        except (FileNotFoundError, ValidationError):
            raise Invalid(
                f"{path} is not a backup that this program can read: it has no valid {MANIFEST}."
            ) from None
        expected = {DATABASE: manifest.database, PEPPERS_FILE: manifest.peppers}
        expected |= {f"{EVIDENCE}/{sha256}": sha256 for sha256 in manifest.evidence}
        for name, sha256 in expected.items():
            if sha256 and not ((path / name).is_file() and _digest(path / name) == sha256):
                raise Invalid(f"The backup is damaged: {name} is missing or has changed.")
        return BackupFolder(self._as_home(path), manifest)


class FolderDraft:
    def __init__(self, scratch: Home, destination: Path) -> None:
        self._scratch, self._destination = scratch, destination
        self._evidence: list[str] = []
        self.database = scratch.path / DATABASE
        scratch.make()
        (scratch.path / EVIDENCE).mkdir()

    def add_evidence(self, sha256: str, content: BinaryIO) -> None:
        path = self._scratch.path / EVIDENCE / sha256
        with path.open("xb") as copy:
            shutil.copyfileobj(content, copy)
        if _digest(path) != sha256:
            path.unlink()
            raise Damaged(f"The evidence file {sha256} does not match its digest.")
        self._evidence.append(sha256)

    def add_peppers(self, peppers: Sequence[Secret]) -> None:
        self._scratch.save_peppers(peppers)

    def finish(self, time: datetime, version: str) -> None:
        folder = self._scratch.path
        manifest = Manifest(
            time=time,
            version=version,
            database=_digest(self.database),
            evidence=self._evidence,
            peppers=_digest(folder / PEPPERS_FILE) if self._scratch.has_peppers() else None,
        )
        (folder / MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n")
        for path in (*folder.rglob("*"), folder):
            path.chmod(0o700 if path.is_dir() else 0o600)
            sync(path)
        folder.rename(self._destination)  # This fails if a folder with files has appeared there.
        sync(self._destination.parent)


class BackupFolder:
    def __init__(self, folder: Home, manifest: Manifest) -> None:
        self._folder, self._manifest = folder, manifest
        self.time, self.database = manifest.time, folder.path / DATABASE

    def peppers(self) -> Sequence[Secret]:
        return self._folder.peppers() if self._manifest.peppers else ()

    def evidence(self) -> Iterator[BinaryIO]:
        for sha256 in self._manifest.evidence:
            with (self._folder.path / EVIDENCE / sha256).open("rb") as file:
                yield file


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
