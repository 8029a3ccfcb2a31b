"""Stored lists whose items each have a sentence: events, tries and verdicts.

A sentence that is a `Message` keeps its code and arguments beside its text.
"""

from collections.abc import Iterable
from typing import Any, TypeVar

from msgspec import convert, to_builtins

from oncegate.adapters.sql import codec
from oncegate.domain.messages import Message
from oncegate.domain.values import Frozen

V = TypeVar("V", bound=Frozen)


def dump(items: Iterable[Frozen], key: str, omit_if_none: Iterable[str] = ()) -> str:
    """*key* names the field that holds the sentence."""
    stored = []
    for item in items:
        fields = to_builtins(item, enc_hook=str)
        if isinstance(sentence := getattr(item, key), Message):
            fields |= {"code": sentence.code, "arguments": sentence.arguments}
        for name in omit_if_none:
            if fields[name] is None:
                del fields[name]
        stored.append(fields)
    return codec.encode(stored)


def load(kind: type[V], key: str, text: str) -> tuple[V, ...]:
    if '"code"' not in text:
        return codec.decode(tuple[kind, ...], text)  # type: ignore[valid-type]
    stored: list[dict[str, Any]] = codec.decode(list, text)
    for fields in stored:
        if "code" in fields:
            fields[key] = Message(fields[key], fields["code"], fields["arguments"])
    return tuple(convert(fields, kind) for fields in stored)
