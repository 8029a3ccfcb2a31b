"""A delivery's tries as stored JSON."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from pydantic_core import from_json, to_json

from oncegate.adapters.sql.repositories import sentences
from oncegate.domain.alerts.deliveries import Try


def dump(tries: Iterable[Try]) -> str:
    fields = [
        {"time": each.time, "delivered": each.delivered, **sentences.dump("answer", each.answer)}
        for each in tries
    ]
    return to_json(fields).decode()


def load(text: str) -> tuple[Try, ...]:
    return tuple(
        Try(datetime.fromisoformat(each["time"]), each["delivered"], sentences.load("answer", each))
        for each in from_json(text)
    )


def with_code(error: str, tries: Sequence[Try]) -> str:
    """The error's column is plain text, but it is most often the last answer, which has a code."""
    return tries[-1].answer if tries and tries[-1].answer == error else error
