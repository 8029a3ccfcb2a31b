"""A sentence within stored JSON. It keeps its code and arguments beside its text."""

from collections.abc import Mapping
from typing import Any

from oncegate.domain.messages import Message


def dump(key: str, sentence: str | None) -> dict[str, Any]:
    if isinstance(sentence, Message):
        return {key: sentence, "code": sentence.code, "arguments": sentence.arguments}
    return {key: sentence}


def load(key: str, fields: Mapping[str, Any]) -> Any:
    if "code" in fields:
        return Message(fields[key], fields["code"], fields["arguments"])
    return fields[key]
