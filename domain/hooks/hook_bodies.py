"""Parsing the body of an incoming webhook, which is JSON or a form.

The format is detected from the body and Content-Type is ignored, because no sender signs that
header. By changing it, an attacker could have signed JSON parsed as a form whose fields come from a
commit message.
"""

import binascii
import json
import re
from urllib.parse import parse_qsl

from oncegate.domain.errors import Invalid
from oncegate.domain.messages import message

Bytes = bytes | memoryview

MAX_BODY = 25 * 2**20
MAX_SEPARATORS = 1_000_000
"""Bounds the memory of a parsed body: each separator can become an object of about 100 bytes."""

_JSON = re.compile(rb"(\xef\xbb\xbf)?\s*+[{\[]")
# The C parser holds the GIL. Calling a Python hook for each object lets other threads run.
_DECODER = json.JSONDecoder(object_hook=lambda table: table)
_PAYLOAD = b"payload="
_TO_QUOTED_PRINTABLE = bytes.maketrans(b"+%", b" =")


def parse(body: Bytes) -> object:
    body = bytes(body)
    is_json = _JSON.match(body) is not None
    if sum(map(body.count, b",[{" if is_json else b"&%")) > MAX_SEPARATORS:
        raise Invalid(message("hook_body_complex", "The body holds too many values to read."))
    try:
        text = body.decode("utf-8-sig")
        if is_json:
            return _DECODER.decode(text)
        return dict(parse_qsl(text, keep_blank_values=True, strict_parsing=True, errors="strict"))
    except (ValueError, RecursionError):
        raise Invalid(
            message("hook_body_unreadable", "The body is neither JSON nor a form, in UTF-8.")
        ) from None


def unwrapped(body: Bytes) -> Bytes:
    """Return the JSON in a form whose only field is `payload`. Return any other body unchanged."""
    if body[: len(_PAYLOAD)] != _PAYLOAD:
        return body
    # Decode as quoted-printable, which is percent-encoding with "=" for "%". `urllib` needs seconds
    # and hundreds of megabytes for 25 MiB of escapes, and for Gitea this runs before the signature
    # is checked.
    return binascii.a2b_qp(bytes(body[len(_PAYLOAD) :]).translate(_TO_QUOTED_PRINTABLE))
