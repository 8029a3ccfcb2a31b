"""The files of an execution: those that a device attaches, and those that an attempt leaves."""

import re
from datetime import datetime

from oncegate.domain.errors import EvidenceFolderFailed
from oncegate.domain.messages import message
from oncegate.domain.values import Frozen

MAX_SIZE = 25 * 1024 * 1024
MAX_FILES = 100
"""The most files that one attempt may leave, or one device may attach to one execution."""
_MAX_NAME = 200
SIGNATURE = 12
"""How many of a file's first bytes tell its type."""
# The image types that may be shown inline. SVG is left out because it can hold a script.
_IMAGES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
}


class EvidenceMissing(EvidenceFolderFailed):
    """A file has a row, but its content is not in the folder. A retry will not help."""

    detail = message(
        "evidence_missing",
        "The file's content is missing on the server; an admin can restore it from a backup.",
    )


class Evidence(Frozen):
    id: str
    tenant: str
    execution_id: str
    device_id: str | None
    """The device or remote worker that sent it."""
    sha256: str
    size: int
    file_name: str
    created_at: datetime
    attempt: int | None = None
    """The attempt that left it in `$ONCEGATE_FILES`. None for a file that a device attached."""


def file_name(sent: str) -> str:
    """Sanitize an uploaded file's name. It is never used as a path, but browsers save under it."""
    last = re.split(r"[/\\]", sent)[-1]
    return "".join(filter(str.isprintable, last))[-_MAX_NAME:].strip(" .") or "evidence"


def media_type(start: bytes) -> str:
    """Detect the media type from a file's first bytes.

    The type that the sender claims is ignored.
    """
    images = (name for name, mark in _IMAGES.items() if re.match(mark, start, re.DOTALL))
    return next(images, "application/octet-stream")


def is_image(start: bytes) -> bool:
    return media_type(start) in _IMAGES
