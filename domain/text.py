"""Validating typed names and choices, with suggestions for misspellings."""

import difflib
from collections.abc import Iterable
from enum import StrEnum
from typing import TypeVar

from oncegate.domain.errors import Invalid
from oncegate.domain.messages import message

E = TypeVar("E", bound=StrEnum)

MAX_LABEL = 100


def label(text: str, what: str) -> str:
    """Trim a name that a person chose, and check that it is short, printable and on one line."""
    text = text.strip()
    if not is_label(text):
        raise Invalid(
            message(
                "bad_label",
                "%(what)s must be 1 to %(most)s printable characters.",
                what=what,
                most=MAX_LABEL,
            )
        )
    return text


def is_label(text: str) -> bool:
    return 0 < len(text) <= MAX_LABEL and text.isprintable()


def nearest(wrong: str, known: Iterable[str]) -> str | None:
    folded = {word.casefold(): word for word in known}
    close = difflib.get_close_matches(wrong[:MAX_LABEL].casefold(), folded, n=1)
    return folded[close[0]] if close else None


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """Return the end of an error: "; did you mean ...?" if a known word is close, or "."."""
    word = nearest(wrong, known)
    return f"; did you mean {word!r}?" if word else "."


def choice(text: str, known: Iterable[str], what: str) -> str:
    """Return the word in *known* that equals *text*, ignoring case, or raise `Invalid`."""
    words = sorted(map(str, known))
    for word in words:
        if word.casefold() == text.strip().casefold():
            return word
    raise Invalid(
        f"The {what} {text[:MAX_LABEL]!r} is not one of {', '.join(words)}{suggestion(text, words)}"
    )


def member(text: str, kind: type[E], what: str) -> E:
    return kind(choice(text, kind, what))
