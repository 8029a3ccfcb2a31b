"""An execution's events as stored JSON. A reason keeps its code and arguments beside its text."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from pydantic_core import from_json, to_json

from oncegate.domain.executions import Event
from oncegate.domain.messages import Message


def dump(events: Iterable[Event]) -> str:
    return to_json([_fields(event) for event in events]).decode()


def load(text: str) -> tuple[Event, ...]:
    return tuple(map(_event, from_json(text)))


def _fields(event: Event) -> dict[str, Any]:
    fields = {
        "time": event.time,
        "event": event.event,
        "attempt": event.attempt,
        "actor": event.actor,
        "reason": event.reason,
    }
    if event.output_start is not None:
        fields["output_start"] = event.output_start
    if isinstance(event.reason, Message):
        return fields | {"code": event.reason.code, "arguments": event.reason.arguments}
    return fields


def _event(fields: dict[str, Any]) -> Event:
    reason = fields["reason"]
    return Event(
        time=datetime.fromisoformat(fields["time"]),
        event=fields["event"],
        attempt=fields["attempt"],
        actor=fields["actor"],
        reason=Message(reason, fields["code"], fields["arguments"]) if "code" in fields else reason,
        output_start=fields.get("output_start"),
    )
