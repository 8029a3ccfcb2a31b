"""The layout of a backup's folder, and the list by which it is known to be whole."""

import hashlib
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from oncegate.domain.errors import Invalid, Misconfigured
from oncegate.entrypoints import home
from oncegate.entrypoints.runtime import Runtime

MANIFEST, DATABASE, EVIDENCE = "manifest.json", "oncegate.db", "evidence"

Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]  # it becomes a file's name


class Manifest(BaseModel):
    format: Literal[1] = 1
    time: AwareDatetime
    version: str
    database: Digest
    evidence: list[Digest]
    peppers: Digest | None

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            return cls.model_validate_json((folder / MANIFEST).read_bytes())
        except (FileNotFoundError, NotADirectoryError, ValidationError):
            raise Invalid(
                f"{folder} is not a backup that this program can read: it has no valid {MANIFEST}."
            ) from None


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def settle(path: Path) -> None:
    """Make it the owner's alone, and put it on disk."""
    path.chmod(0o700 if path.is_dir() else 0o600)
    home.sync(path)


def sqlite_file(runtime: Runtime, tool: str) -> Path:
    location = runtime.settings.database.value
    if "://" in location:
        raise Misconfigured(
            f"This is for SQLite; on PostgreSQL use {tool}, and copy "
            f"{runtime.settings.evidence_dir} and the peppers yourself."
        )
    return Path(location).resolve()
