"""Files that a device attaches to an execution."""

import re
from dataclasses import dataclass
from datetime import datetime

MAX_SIZE = 25 * 1024 * 1024
_MAX_NAME = 200


@dataclass(frozen=True, slots=True)
class Evidence:
    id: str
    tenant: str
    execution_id: str
    device_id: str
    sha256: str
    size: int
    file_name: str
    created_at: datetime


def file_name(sent: str) -> str:
    """A name to show. It never becomes a path, but a browser may save a download under it."""
    last = re.split(r"[/\\]", sent)[-1]
    return "".join(filter(str.isprintable, last))[-_MAX_NAME:].strip(" .") or "evidence"
