"""Resolving a file path from a setting or a job file to an absolute path."""

from os import PathLike
from pathlib import Path

from oncegate.domain.errors import Invalid


def absolute(written: str | PathLike[str], folder: Path = Path()) -> Path:
    """Make a path absolute: expand `~`, start from *folder* if it is relative, and remove `..`.

    Symbolic links are kept, so the path follows a link such as `current` when that is moved. Only
    links before a `..` are resolved, because `..` leads to the parent of a link's target.
    """
    try:
        parts = (folder / Path(written).expanduser()).absolute().parts
    except RuntimeError:
        raise Invalid("The path starts with '~', but that home folder is not known.") from None
    if ".." not in parts:
        return Path(*parts)
    end = len(parts) - parts[::-1].index("..")
    return Path(*parts[:end]).resolve().joinpath(*parts[end:])
