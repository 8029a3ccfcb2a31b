"""What a run prints. The head and the tail are kept, and the cut between them is marked."""

import codecs
from collections.abc import Iterable, Iterator

from oncegate.domain.errors import Invalid
from oncegate.domain.sizes import format_size
from oncegate.domain.values import Frozen, Hidden

KEPT = 1024 * 1024
"""The output limit of a job that sets none."""
HIGHEST_LIMIT = 64 * 1024 * 1024
"""The ceiling for any output limit, because a client must hold the whole output in memory."""
MAX_SIZE = 2**53
"""The most bytes that an execution can be said to have printed. JSON holds no larger integer."""

_ROOM_FOR_MARK = 64
_CHUNK = 64 * 1024


class Chunk(Frozen):
    start: int
    """The chunk's byte offset in everything that the execution has printed."""
    data: bytes

    @property
    def end(self) -> int:
        return self.start + len(self.data)


class NewOutput(Frozen):
    """New output: *size* bytes, of which any between *head* and *tail* are already dropped."""

    head: bytes = b""
    tail: bytes = b""
    size: int = 0

    @classmethod
    def of(cls, data: bytes) -> "NewOutput":
        return cls(data, b"", len(data))

    def without(self, count: int) -> "NewOutput":
        """Return this output without its first *count* bytes."""
        count = min(max(count, 0), self.size)
        size = self.size - count
        return NewOutput(self.head[count:], self.tail[-size:] if size else b"", size)

    def chunks(self, offset: int, limit: int | None = None) -> Iterator[Chunk]:
        """Yield the chunks to store within *limit*, for output that starts at *offset*."""
        total = offset + self.size
        dropped = cut(total, limit)
        for part in (Chunk(offset, self.head), Chunk(total - len(self.tail), self.tail)):
            for low, high in ((0, dropped.start), (dropped.stop, total)):
                start, end = max(part.start, low), min(part.end, high)
                for at in range(start, end, _CHUNK):
                    yield Chunk(at, part.data[at - part.start : min(at + _CHUNK, end) - part.start])


class Excerpt(Frozen):
    text: str
    offset: int
    """The byte offset at which the next read continues."""
    final: bool
    data: Hidden[bytes] = b""
    """The bytes that `text` was decoded from."""


def require_allowed(job_name: str, limit: int | None, ceiling: int) -> None:
    if limit is not None and limit > ceiling:
        raise Invalid(
            f"The job {job_name!r} has an 'output_limit' of {format_size(limit)}, "
            f"but the setting 'max_output_limit' is {format_size(ceiling)}."
        )


def kept_at_each_end(limit: int | None) -> int:
    """Return how many bytes of the head, and of the tail, to keep.

    The truncation marker counts towards *limit*, unless it would take more than half of it.
    """
    if limit is None:
        return (KEPT - _ROOM_FOR_MARK) // 2
    return max((limit - _ROOM_FOR_MARK) // 2, limit // 4, 1)


def cut(total: int, limit: int | None = None) -> range:
    """Return the range of byte offsets that is dropped once *total* bytes have been printed."""
    kept = kept_at_each_end(limit)
    return range(kept, max(kept, total - kept))


def mark(size: int) -> str:
    return f"\n[... {size} bytes cut ...]\n"


def excerpt(chunks: Iterable[Chunk], offset: int, total: int, final: bool) -> Excerpt:
    """The stored output from *offset* up to *total*, with each gap between chunks marked."""
    data = bytearray()
    for chunk in chunks:
        start, end = max(chunk.start, offset), min(chunk.end, total)
        if start >= end:
            continue
        if start > offset:
            data += mark(start - offset).encode()
        data += chunk.data[start - chunk.start : end - chunk.start]
        offset = end
    # Unless the output is final, leave an incomplete UTF-8 character for the next read.
    text, used = codecs.utf_8_decode(data, "replace", final)
    return Excerpt(text, offset - (len(data) - used), final, bytes(memoryview(data)[:used]))
