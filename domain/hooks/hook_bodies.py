"""Reading the body of a delivery, which is JSON or a form.

The body itself says which it is. No sender signs Content-Type, so with another value there,
someone could have signed JSON read as a form whose fields come from a commit message.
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
"""Each separator may become an object of a hundred bytes, so this bounds a parsed body."""

_JSON = re.compile(rb"(\xef\xbb\xbf)?\s*+[{\[]")
# The parser holds the interpreter's lock. Each call of the hook lets other threads run.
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
    """The JSON in a form whose one field is `payload`. Any other body stays as it is."""
    if body[: len(_PAYLOAD)] != _PAYLOAD:
        return body
    # Gitea's proof can be checked only after this, and `urllib` needs seconds and hundreds of
    # megabytes for 25 MiB of escapes. Quoted-printable is the same code, with = in place of %.
    return binascii.a2b_qp(bytes(body[len(_PAYLOAD) :]).translate(_TO_QUOTED_PRINTABLE))
