"""Making sure that what was written survives a loss of power."""

import os
from contextlib import suppress
from pathlib import Path


def sync(path: Path) -> None:
    """Flush a file, or the names in a folder."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        sync_descriptor(descriptor)
    finally:
        os.close(descriptor)


def sync_descriptor(descriptor: int) -> None:
    """On macOS, `fsync` leaves the data in the drive's cache, and only F_FULLFSYNC empties that.

    Some of its file systems refuse F_FULLFSYNC. They get `fsync`, as they do from SQLite.
    """
    import fcntl  # Windows lacks it, and can still import the package for its client.

    if (full_sync := getattr(fcntl, "F_FULLFSYNC", None)) is not None:
        with suppress(OSError):
            fcntl.fcntl(descriptor, full_sync)
            return
    os.fsync(descriptor)
