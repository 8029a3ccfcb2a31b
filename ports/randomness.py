"""Randomness, from which use cases make ids and secrets."""

from collections.abc import Callable
from uuid import UUID

Random = Callable[[int], bytes]
"""Returns that many bytes from a source that is fit for cryptography."""


def new_uuid(random: Random) -> str:
    return str(UUID(bytes=random(16), version=4))
