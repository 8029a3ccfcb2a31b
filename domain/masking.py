"""Replacing secrets with `***` in what a run prints and reports.

This is a net for accidents such as `set -x`. A job that wants to give its secret away can always
choose an encoding that is not known here.
"""

import base64
import json
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from urllib.parse import quote, quote_plus

MASKED = b"***"

SHORTEST = 4
"""A line or an encoding of a secret is too common to mask if it has fewer bytes, like `}`."""

_PIECE = 32
"""A longer form is searched for in pieces of this size, so little output is ever held back."""

_WORD = 8
_FEW = 16
_CREDENTIAL = re.compile(rb"(?:bearer|basic|token) +(\S+)", re.IGNORECASE)
_PERCENT = re.compile(r"%[0-9A-F]{2}")


class Mask:
    """The secrets of one run, in every form that is looked for."""

    def __init__(self, secrets: Iterable[bytes] = ()) -> None:
        self._needles = sorted({needle for secret in secrets for needle in _needles(secret)})
        # A quick search, which ignores line breaks, first rules out nearly all needles.
        self._by_key: dict[bytes, list[bytes]] = defaultdict(list)
        for needle in self._needles:
            self._by_key[needle.replace(b"\n", b"")].append(needle)
        # Wherever a key of 15 bytes or more lies, it covers a whole aligned 8-byte word, so one
        # pass over those words serves for any number of keys. A few are found faster one by one.
        self._searched: list[bytes] = []
        self._by_word: dict[int, list[bytes]] = defaultdict(list)
        for key in self._by_key:
            if len(key) < 2 * _WORD - 1 or len(self._by_key) <= _FEW:
                self._searched.append(key)
            else:
                for at in range(_WORD):
                    self._by_word[_words(key[at : at + _WORD])[0]].append(key)

    def __bool__(self) -> bool:
        return bool(self._needles)

    def text(self, text: str) -> str:
        """Mask a whole text. One that holds no secret is returned as the same object."""
        data, stream = text.encode(errors="backslashreplace"), MaskedStream(self)
        masked = stream.feed(data, final=True)
        return text if masked == data else masked.decode(errors="replace")

    def spans(self, data: bytes) -> list[tuple[int, int]]:
        """The start and end of each run of secret bytes, in order. They may overlap."""
        joined = data.replace(b"\n", b"")
        keys = {key for key in self._searched if key in joined}
        if self._by_word:
            for word in self._by_word.keys() & _words(joined):
                keys.update(self._by_word[word])
        needles = (needle for key in keys for needle in self._by_key[key])
        return sorted(span for needle in needles for span in _occurrences(needle, data))

    def undecided_from(self, data: bytes) -> int:
        """Where the end of *data* could be the beginning of a secret; its length if nowhere."""
        for at in range(max(0, len(data) - _PIECE), len(data)):
            following = bisect_right(self._needles, end := data[at:])
            if following < len(self._needles) and self._needles[following].startswith(end):
                return at
        return len(data)


class MaskedStream:
    """Masks bytes that arrive in parts. The result is the same however they are cut."""

    def __init__(self, mask: Mask) -> None:
        self._mask = mask
        self._held = b""
        # How far into the held bytes the last `***` reaches, or -1 if it ended before them.
        self._masked_to = -1

    def feed(self, data: bytes, *, final: bool = False) -> bytes:
        """What is safe to pass on. Bytes that may begin a secret wait for the next call."""
        if not self._mask:
            return data
        data = self._held + data
        decided = len(data) if final else self._mask.undecided_from(data)
        parts, masked_to = [], self._masked_to
        for start, end in self._mask.spans(data):
            if start >= decided:
                break
            if start > masked_to:
                parts += [data[max(masked_to, 0) : start], MASKED]
            masked_to = max(masked_to, end)
        parts.append(data[max(masked_to, 0) : decided])
        self._held, self._masked_to = data[decided:], max(masked_to - decided, -1)
        return b"".join(parts)


def _words(data: bytes) -> memoryview:
    return memoryview(data)[: len(data) - len(data) % _WORD].cast("Q")


def _occurrences(needle: bytes, data: bytes) -> Iterator[tuple[int, int]]:
    size, start = len(needle), data.find(needle)
    while start >= 0:
        last = start
        while (touching := data.rfind(needle, last + 1, last + 2 * size)) >= 0:
            last = touching
        yield start, last + size
        start = data.find(needle, last + size)


def _needles(secret: bytes) -> Iterator[bytes]:
    if not (secret := secret.strip()):
        return
    values = {secret}
    if credential := _CREDENTIAL.fullmatch(secret):  # an error often quotes it without the scheme
        values.add(credential[1])
    lines = {line.strip() for line in secret.splitlines()}
    forms = {form for value in values for form in _escaped(value)} | values | lines
    for form in forms:
        if form == secret or len(form) >= SHORTEST:
            yield from (form[piece] for piece in _pieces(0, len(form)))
    for value in values:
        yield from _in_base64(value)


def _pieces(start: int, end: int) -> Iterator[slice]:
    """Slices that cover the range. The last overlaps the one before, so that none is short."""
    for at in range(start, end, _PIECE):
        yield slice(max(start, min(at, end - _PIECE)), min(at + _PIECE, end))


def _escaped(value: bytes) -> Iterator[bytes]:
    """As a URL, a shell's trace and a JSON string write it."""
    # Encoders disagree on which characters to leave alone, and on the case of the digits.
    for url in (quote(value), quote(value, ""), quote(value, "!*'()"), quote_plus(value)):
        yield url.encode()
        yield url.replace("~", "%7E").encode()
        yield _PERCENT.sub(lambda escape: escape[0].lower(), url).encode()
    yield value.replace(b"'", b"'\\''")
    for ascii_only in (True, False):
        yield json.dumps(value.decode(errors="replace"), ensure_ascii=ascii_only)[1:-1].encode()


def _in_base64(value: bytes) -> Iterator[bytes]:
    """The characters that *value* alone decides, at each of its three places in a longer text."""
    for before in range(3):
        padded = bytes(before) + value
        start, end = (8 * before + 5) // 6, 8 * len(padded) // 6
        if end - start < SHORTEST:
            continue
        standard, url_safe = base64.b64encode(padded), base64.urlsafe_b64encode(padded)
        for piece in _pieces(start, end):
            yield standard[piece]
            yield url_safe[piece]
            # `base64` and `openssl` break their lines, always after a group of four characters.
            for at in range(piece.start // 4 * 4 + 4, piece.stop, 4):
                yield standard[piece.start : at] + b"\n" + standard[at : piece.stop]
