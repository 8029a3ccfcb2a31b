"""The files that the store keeps beside a SQLite database, such as `oncegate.db-lock`."""

import os
from contextlib import suppress
from pathlib import Path


def open_companion(database: Path, name: str) -> int:
    """A descriptor for reading and writing. The file is made if it is missing.

    A file that root creates is given to the database's owner, as SQLite does. Otherwise one command
    run with sudo would lock the service out.
    """
    path = f"{database}-{name}"
    try:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError:
        # Root must not be led by a link into overwriting some other file.
        return os.open(path, os.O_RDWR | getattr(os, "O_NOFOLLOW", 0))
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        with suppress(OSError):
            owner = database.stat()
            os.fchown(descriptor, owner.st_uid, owner.st_gid)
    return descriptor
