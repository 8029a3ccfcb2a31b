"""A job's definition as stored JSON."""

from msgspec import ValidationError

from oncegate.adapters.sql import codec
from oncegate.domain.errors import Damaged
from oncegate.domain.jobs.jobs import Definition


def dump(definition: Definition) -> bytes:
    return codec.encode(definition).encode()


def load(stored: bytes) -> Definition:
    try:
        return codec.decode(Definition, stored)
    except ValidationError:  # Its text could quote the definition, secrets included.
        raise Damaged("The stored definition is of a kind that this program cannot read.") from None
