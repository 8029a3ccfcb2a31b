"""Paths as people write them."""

from os import PathLike
from pathlib import Path

from oncegate.domain.errors import Invalid


def absolute(written: str | PathLike[str], folder: Path = Path()) -> Path:
    """With `~` expanded, and relative to *folder*."""
    try:
        return (folder / Path(written).expanduser()).absolute()
    except RuntimeError:
        raise Invalid("The path starts with '~', but that home folder is not known.") from None
