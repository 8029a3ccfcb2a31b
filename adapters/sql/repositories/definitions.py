"""A job's definition as stored JSON. The key `kind` says which kind of target it has."""

from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json, to_json

from oncegate.domain.errors import Damaged
from oncegate.domain.jobs.jobs import Definition

_DEFINITION = TypeAdapter(Definition)

# A target stored at revision 0002 has no tag. Each kind then had one key that no other had.
_UNTAGGED = {
    "command": "command",
    "url": "http",
    "python": "python",
    "function": "function",
    "device": "device",
}


def dump(definition: Definition) -> bytes:
    return _DEFINITION.dump_json(definition)


def load(stored: bytes) -> Definition:
    fields = from_json(stored)
    target = fields["target"]
    if "kind" not in target:
        target["kind"] = next((kind for key, kind in _UNTAGGED.items() if key in target), None)
    try:
        return _DEFINITION.validate_json(to_json(fields))
    except ValidationError:  # Its text would quote the definition, secrets included.
        raise Damaged("The stored definition is of a kind that this program cannot read.") from None
