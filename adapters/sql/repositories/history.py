"""An execution's events as stored JSON."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from pydantic_core import from_json, to_json

from oncegate.adapters.sql.repositories import sentences
from oncegate.domain.runs.executions import Event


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
        **sentences.dump("reason", event.reason),
    }
    if event.output_start is not None:
        fields["output_start"] = event.output_start
    return fields


def _event(fields: dict[str, Any]) -> Event:
    return Event(
        time=datetime.fromisoformat(fields["time"]),
        event=fields["event"],
        attempt=fields["attempt"],
        actor=fields["actor"],
        reason=sentences.load("reason", fields),
        output_start=fields.get("output_start"),
    )
