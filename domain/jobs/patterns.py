"""Finding nested quantifiers, the usual reason for a pattern that takes exponential time.

Matching has a time limit of its own. This only tells a job's author early that callers would meet
it. It reads the private `re._parser`, and its tests fail if that changes.
"""

import re
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from oncegate.domain.errors import Invalid

MAX_MATCHED = 1000
"""The most characters in a value that is matched against a pattern."""


def check_pattern(pattern: str) -> None:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise Invalid(f"The pattern is not a regular expression: {error}.") from None
    if _nests(_parser.parse(pattern), is_round=False):
        raise Invalid(
            "The pattern has a nested quantifier, as in (a+-?)+, which can cause catastrophic "
            "backtracking; write it like a+(-a+)*."
        )


def _nests(parts: Any, is_round: bool) -> bool:
    """Whether *parts* holds an unbounded quantifier that can fill a whole round of another.

    *is_round* says that *parts* itself can be a whole round of an unbounded quantifier.
    """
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
