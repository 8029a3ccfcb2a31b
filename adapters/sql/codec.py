"""Values as stored JSON. A value's field names are part of the stored format."""

import re
from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

T = TypeVar("T")

_YEARS = re.compile(r"^P(\d+)Y(?:(\d+)D)?")


def _plain(value: object) -> object:
    """Convert a subclass of `str` or a mapping other than `dict`, which msgspec does not encode."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"A {type(value).__name__} cannot be stored as JSON.")


_ENCODER = msgspec.json.Encoder(enc_hook=_plain)


def encode(value: object) -> str:
    return _ENCODER.encode(value).decode()


def decode(kind: type[T], text: str | bytes) -> T:
    try:
        return msgspec.json.decode(text, type=kind)
    except msgspec.ValidationError:
        # No migration can rewrite what earlier releases stored, because some of it is encrypted.
        upgraded = _upgraded(msgspec.json.decode(text), inspect.type_info(kind))
        return msgspec.convert(upgraded, kind)


def _upgraded(stored: Any, kind: inspect.Type) -> Any:
    """Rewrite JSON from release 0.2 or earlier, which differs in two ways.

    It writes 365 days as a year. It may not name the `kind` of a member of a union, but each
    member's first field is one that the others lack.
    """
    match kind, stored:
        case inspect.Metadata(type=inner), _:
            return _upgraded(stored, inner)
        case inspect.TimeDeltaType(), str():
            return _YEARS.sub(lambda found: f"P{int(found[1]) * 365 + int(found[2] or 0)}D", stored)
        case inspect.CollectionType(item_type=item), list():
            return [_upgraded(each, item) for each in stored]
        case inspect.DictType(value_type=item), dict():
            return {key: _upgraded(each, item) for key, each in stored.items()}
        case inspect.StructType(fields=fields, tag=tag), dict():
            types = {field.encode_name: field.type for field in fields}
            known = {key: _upgraded(stored[key], types[key]) for key in types if key in stored}
            return known if tag is None else known | {"kind": stored.get("kind", tag)}
        case inspect.UnionType(types=members), _:
            for member in members:
                if not _is_other_variant(member, stored):
                    stored = _upgraded(stored, member)
    return stored


def _is_other_variant(member: inspect.Type, stored: object) -> bool:
    if isinstance(member, inspect.StructType) and member.tag and isinstance(stored, dict):
        return member.fields[0].encode_name not in stored
    return False
