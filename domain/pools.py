"""Pools, which limit how many attempts of some jobs run at once, over all workers."""

import re
from dataclasses import dataclass

from oncegate.domain.errors import Invalid

MAX_SIZE = 10_000
_NAME = re.compile(r"\w[\w.:/-]{0,63}")


@dataclass(frozen=True, slots=True)
class Pool:
    tenant: str
    name: str
    source: str
    """The job file that defines it."""
    size: int
    last_job_id: int = 0
    """The job that got a slot last. The next slot goes to the job after it."""


def name(text: str, what: str) -> str:
    """The name of a pool, or a worker's label."""
    if not _NAME.fullmatch(text):
        raise Invalid(f"{what} is up to 64 letters, digits and _ . : / -, with no space.")
    return text
