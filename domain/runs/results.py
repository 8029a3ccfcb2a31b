"""A result: the JSON object that an attempt leaves for callers and for later steps.

It travels and is stored as compact JSON text, and is parsed only where it is used.
"""

import json
import re
from bisect import bisect_right
from contextlib import suppress
from itertools import accumulate
from typing import Any

from oncegate.domain.errors import Invalid
from oncegate.domain.messages import message
from oncegate.domain.runs.masking import MASKED, Mask

MAX_BYTES = 64 * 1024
MAX_DEPTH = 32

_STRING_OR_NUMBER = re.compile(rb'"(?:[^"\\]|\\.)*+"|-?[0-9][0-9.eE+-]*+')
_HIDDEN = b'"' + MASKED + b'"'
_TOO_LARGE = message("result_too_large", "The result is larger than 64 KiB.")
_NOT_AN_OBJECT = message("result_not_object", "The result is not a JSON object in UTF-8.")
_TOO_DEEP = message(
    "result_too_deep", "The result is nested more than %(most)s levels deep.", most=MAX_DEPTH
)


def parse(written: bytes, mask: Mask | None = None) -> str:
    """Validate a job's result, and return it as compact, masked JSON.

    An error never quotes the content.
    """
    if len(written) > MAX_BYTES:
        raise Invalid(_TOO_LARGE)
    result = encode(_load(written))
    if mask:
        # Mask again after compacting, which can produce a secret that the original text did not
        # contain.
        result = encode(_load(_masked(written, mask)))
        result = encode(_load(_masked(result.encode(), mask)))
    return result


def parse_if_any(written: bytes) -> str | None:
    """Like `parse`, but return None if *written* is not a valid result.

    This is for a function's return value, which need not be meant as a result.
    """
    with suppress(Invalid):
        return parse(written)
    return None


def encode(value: object) -> str:
    if not isinstance(value, dict):
        raise Invalid(_NOT_AN_OBJECT)
    if is_too_deep(value):
        raise Invalid(_TOO_DEEP)
    try:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
        size = len(text.encode())
    except ValueError:  # NaN, an infinity or half of a surrogate pair
        raise Invalid(_NOT_AN_OBJECT) from None
    if size > MAX_BYTES:
        raise Invalid(_TOO_LARGE)
    return text


def decode(result: str | None) -> dict[str, Any] | None:
    return None if result is None else dict(json.loads(result))


def _load(written: bytes) -> object:
    try:
        return json.loads(written.decode("utf-8-sig"))
    except RecursionError:
        raise Invalid(_TOO_DEEP) from None
    except ValueError:
        raise Invalid(_NOT_AN_OBJECT) from None


def is_too_deep(value: object) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        groups = (each.values() if isinstance(each, dict) else each for each in level)
        level = [item for group in groups for item in group if isinstance(item, dict | list)]
    return bool(level)


def _masked(valid: bytes, mask: Mask) -> bytes:
    """Mask each JSON string and number separately, so that the document stays valid.

    A secret that is itself JSON can span several tokens. Each of those is replaced entirely.
    """
    spans = mask.spans(valid)
    starts = [start for start, _ in spans]
    reach = [0, *accumulate((end for _, end in spans), max)]

    def covered(position: int) -> bool:
        return reach[bisect_right(starts, position)] > position

    def replacement(token: re.Match[bytes]) -> bytes:
        start, last = token.start(), token.end() - 1
        if covered(start) or covered(last):
            return _HIDDEN
        masked = token[0]
        if masked.startswith(b'"'):
            masked = json.dumps(mask.text(json.loads(masked)), ensure_ascii=False).encode(
                errors="replace"
            )
        return _HIDDEN if mask.spans(masked) else masked

    return _STRING_OR_NUMBER.sub(replacement, valid)
