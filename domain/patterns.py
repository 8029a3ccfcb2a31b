"""Finding nested quantifiers, the usual reason for a pattern that takes exponential time.

Matching has a time limit of its own. This only tells a job's author early that callers would meet
it. It reads the private `re._parser`, and its tests fail if that changes.
"""

from re import _parser  # type: ignore[attr-defined]
from typing import Any

MAX_MATCHED = 1000
"""Characters of a value that has a pattern."""


def repeats_a_repeat(pattern: str) -> bool:
    """As `(\\w+-?)+` does, which can split one word into rounds in every possible way."""
    return _nests(_parser.parse(pattern), is_round=False)


def _nests(parts: Any, is_round: bool) -> bool:
    """*is_round* says that *parts* can be all of one round of an endless repeat."""
    least = parts.getwidth()[0]
    for place, (kind, detail) in enumerate(parts):
        alone = is_round and parts[place : place + 1].getwidth()[0] == least
        match kind.name, detail:
            case "MAX_REPEAT" | "MIN_REPEAT", (_, most, body):
                endless = most == _parser.MAXREPEAT
                if (endless and alone) or _nests(body, endless or alone):
                    return True
            case "SUBPATTERN", (*_, body) if _nests(body, alone):
                return True
            case "BRANCH", (_, branches) if any(_nests(each, alone) for each in branches):
                return True
    return False
