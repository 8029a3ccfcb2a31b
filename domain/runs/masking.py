"""Replacing secrets with `***` in what a run prints and reports.

Masking guards against accidents such as `set -x`. A job that wants to leak its secret can always
choose an encoding that is not known here.
"""

import base64
from bisect import bisect_right
from collections.abc import Iterable, Iterator

from ahocorasick_rs import BytesAhoCorasick

from oncegate.domain.jobs import secret_parts
from oncegate.domain.runs import encoders

MASKED = b"***"

SHORTEST = 4
"""Parts and encodings of a secret with fewer bytes are not masked: text like `}` is too common."""

_PIECE = 32
"""Longer secrets are searched for in pieces of this size, so that a stream buffers little output.
"""

_ROOM = 1 << 19
"""The most characters of escaped forms to generate for a secret, at each level of escaping.

This bounds the cost of a huge secret. Past the limit, only its plain, JSON and base64 forms are
masked.
"""

_MASK_ROOM = 4 << 20
"""Once a mask's forms have this many bytes, later secrets are masked only as they are and in JSON.

This bounds what thousands of secrets cost, which a caller can send in lists.
"""


class Mask:
    """Finds a run's secrets in its output, in plain, escaped and base64 forms."""

    def __init__(self, secrets: Iterable[bytes] = ()) -> None:
        needles: set[bytes] = set()
        size = 0
        for secret in dict.fromkeys(secrets):
            forms = set(_needles(secret, every_form=size < _MASK_ROOM))
            needles |= forms
            size += sum(map(len, forms))
        self._needles = sorted(needles)
        self._longest = max(map(len, self._needles), default=0)
        # One pass of this automaton finds all the needles, however many there are.
        self._automaton = BytesAhoCorasick(self._needles) if self._needles else None

    def __bool__(self) -> bool:
        return bool(self._needles)

    def text(self, text: str) -> str:
        """Mask a whole text. One that holds no secret is returned as the same object."""
        data, stream = text.encode(errors="backslashreplace"), MaskedStream(self)
        masked = stream.feed(data, final=True)
        return text if masked == data else masked.decode(errors="replace")

    def spans(self, data: bytes) -> list[tuple[int, int]]:
        """The start and end of each run of secret bytes, in order. They may overlap."""
        if self._automaton is None:
            return []
        found = self._automaton.find_matches_as_indexes(data, overlapping=True)
        return sorted((start, end) for _, start, end in found)

    def undecided_from(self, data: bytes) -> int:
        """Return where a suffix that may begin a secret starts in *data*, or `len(data)`."""
        for at in range(max(0, len(data) - self._longest), len(data)):
            following = bisect_right(self._needles, end := data[at:])
            if following < len(self._needles) and self._needles[following].startswith(end):
                return at
        return len(data)


class MaskedStream:
    """Masks a stream of chunks. The result does not depend on where the chunks are split."""

    def __init__(self, mask: Mask) -> None:
        self._mask = mask
        self._held = b""
        # How far into the held bytes the last `***` reaches, or -1 if it ended before them.
        self._masked_to = -1

    def feed(self, data: bytes, *, final: bool = False) -> bytes:
        """Return the masked output so far.

        Bytes that may begin a secret are held for the next call.
        """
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


def _needles(secret: bytes, *, every_form: bool) -> Iterator[bytes]:
    if not (secret := secret.strip()):
        return
    if len(secret) < SHORTEST:
        yield secret
    whole = secret.decode(errors="surrogateescape")
    values = dict.fromkeys(secret_parts.parts(whole) if every_form else [whole])
    if every_form:
        for value in values:
            yield from _in_base64(encoders.to_bytes(value))
    # Most programs print bytes that are not UTF-8 as the replacement character.
    values[secret.decode(errors="replace")] = None
    lines = [line.strip() for value in values for line in value.split("\n")]
    pieces = (text[piece] for text in (*values, *lines) for piece in _pieces(0, len(text)))
    room = _ROOM if every_form else 0
    forms = _escaped(dict.fromkeys(piece for piece in pieces if piece.strip()), room)
    yield from (form for form in map(encoders.to_bytes, forms) if len(form) >= SHORTEST)


def _escaped(pieces: Iterable[str], room: int) -> Iterator[str]:
    """Yield each piece unescaped, escaped once by each encoder, and escaped twice."""
    room_once = room_twice = room
    for piece in pieces:
        yield piece
        if piece.isascii() and piece.isalnum():
            continue  # no encoder changes letters and digits
        once = {encode(piece) for encode in (encoders.ALL if room_once > 0 else encoders.JSON)}
        room_once -= sum(map(len, once))
        yield from once
        if room_twice > 0:
            twice = {encode(form) for form in once - {piece} for encode in encoders.OUTER} - once
            room_twice -= sum(map(len, twice))
            yield from twice


def _pieces(start: int, end: int) -> Iterator[slice]:
    """Slices that cover the range. The last overlaps the one before, so that none is short."""
    for at in range(start, end, _PIECE):
        yield slice(max(start, min(at, end - _PIECE)), min(at + _PIECE, end))


def _in_base64(value: bytes) -> Iterator[bytes]:
    """Yield the base64 forms of *value* at each of the three byte alignments in a longer text.

    Characters at the edges, which also depend on the neighbouring bytes, are left out.
    """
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
