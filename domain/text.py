"""Validating typed names and choices, with suggestions for misspellings."""

import difflib
import re
from collections.abc import Callable, Iterable
from enum import StrEnum
from typing import TypeVar

from oncegate.domain.errors import Invalid
from oncegate.domain.messages import message

E = TypeVar("E", bound=StrEnum)

MAX_LABEL = 100

_UNFIT_FOR_PROSE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028\u2029"  # control characters and line breaks
    r"\u202a-\u202e\u2066-\u2069"  # what reorders the text around it
    r"\u00ad\u200b\u2060-\u2065\u206a-\u206f\ufeff\ufff9-\ufffb"  # what cannot be seen
    r"\ud800-\udfff]"  # what cannot be stored
    # Tag characters cannot be seen either, but a few of them spell a flag such as Scotland's.
    r"|(?P<flag>\U0001f3f4[\U000e0061-\U000e007a]{3,6}\U000e007f)|[\U000e0000-\U000e007f]"
)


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


def as_prose(text: str, substitute: Callable[[str], str] = lambda char: " ") -> str:
    """Replace each character that free text on one line must not hold.

    Unlike `str.isprintable`, which suits names, this keeps the joiners that emoji and scripts such
    as Persian need, and characters that are newer than this Python.
    """
    return _UNFIT_FOR_PROSE.sub(lambda found: found["flag"] or substitute(found[0]), text)


def is_prose(text: str) -> bool:
    return as_prose(text) == text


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
