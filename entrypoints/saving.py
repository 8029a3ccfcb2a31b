"""Saving an execution's files into a folder, for the library and the client alike."""

import hashlib
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

from oncegate.domain.errors import Conflict, Damaged, Misconfigured
from oncegate.domain.runs.files import plain_name, shortened
from oncegate.entrypoints.views import Evidence


def save(
    files: Sequence[Evidence],
    folder: str | os.PathLike[str],
    fetch: Callable[[Evidence, BinaryIO], object],
) -> list[Path]:
    """Return the paths, in the order of *files*. No file is overwritten, and none is left partial.

    The latest attempt that left files has them in *folder* itself, and an earlier one in
    `attempt-N`. A file that a device attached is in a folder that is named by the file's id.
    """
    latest = max((each.attempt or 0 for each in files), default=0)
    paths = [Path(folder, *map(plain_name, _place(each, latest))) for each in files]
    if taken := next(filter(os.path.lexists, paths), None):
        raise Conflict(f"{taken} exists, and a download never overwrites.")
    for each, path in zip(files, paths, strict=True):
        try:
            _save(each, path, fetch)
        except OSError as error:
            raise Misconfigured(f"Cannot write {path}: {error.strerror}.") from None
    return paths


def _place(file: Evidence, latest: int) -> tuple[str, ...]:
    if file.attempt is None:
        return file.id, shortened(file.file_name)
    return (*([] if file.attempt == latest else [f"attempt-{file.attempt}"]), file.file_name)


def _save(file: Evidence, path: Path, fetch: Callable[[Evidence, BinaryIO], object]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as on_error, path.open("x+b") as copy:
        on_error.callback(path.unlink)
        fetch(file, copy)
        copy.seek(0)
        if hashlib.file_digest(copy, "sha256").hexdigest() != file.sha256:
            raise Damaged(f"The file {file.file_name!r} does not match its digest.")
        on_error.pop_all()
