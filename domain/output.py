"""What a run prints. The head and the tail are kept, and the cut between them is marked."""

import codecs
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

KEPT = 1024 * 1024
HEAD = TAIL = KEPT // 2 - 32  # the rest is room for the mark
_CHUNK = 64 * 1024


@dataclass(frozen=True, slots=True)
class Chunk:
    start: int
    """Its place among all the bytes that the execution has printed."""
    data: bytes

    @property
    def end(self) -> int:
        return self.start + len(self.data)


@dataclass(frozen=True, slots=True)
class NewOutput:
    """New output: *size* bytes, of which any between *head* and *tail* are already dropped."""

    head: bytes = b""
    tail: bytes = b""
    size: int = 0

    @classmethod
    def of(cls, data: bytes) -> "NewOutput":
        return cls(data[:HEAD], data[HEAD:][-TAIL:], len(data))

    def without(self, count: int) -> "NewOutput":
        """All but its first *count* bytes."""
        size = self.size - count
        return NewOutput(self.head[count:], self.tail[-size:] if size else b"", size)

    def chunks(self, offset: int) -> Iterator[Chunk]:
        """What to store, when *offset* bytes were printed before."""
        total = offset + self.size
        parts = Chunk(offset, self.head), Chunk(total - len(self.tail), self.tail)
        for part in _kept(parts, 0, total):
            for at in range(0, len(part.data), _CHUNK):
                yield Chunk(part.start + at, part.data[at : at + _CHUNK])


@dataclass(frozen=True, slots=True)
class Excerpt:
    text: str
    offset: int
    """Where to go on from."""
    final: bool


def cut(total: int) -> range:
    """The places that are dropped, once *total* bytes have been printed."""
    return range(HEAD, max(HEAD, total - TAIL))


def excerpt(chunks: Iterable[Chunk], offset: int, total: int, final: bool) -> Excerpt:
    data = bytearray()
    for chunk in _kept(chunks, offset, total):
        if chunk.start > offset:
            data += f"\n[... {chunk.start - offset} bytes cut ...]\n".encode()
        data += chunk.data
        offset = chunk.end
    # While more may come, half a character waits for its other half.
    text, used = codecs.utf_8_decode(data, "replace", final)
    return Excerpt(text, offset - (len(data) - used), final)


def _kept(chunks: Iterable[Chunk], offset: int, total: int) -> Iterator[Chunk]:
    for chunk in chunks:
        for low, high in ((0, min(HEAD, total)), (cut(total).stop, total)):
            start, end = max(chunk.start, low, offset), min(chunk.end, high)
            if start < end:
                yield Chunk(start, chunk.data[start - chunk.start : end - chunk.start])
