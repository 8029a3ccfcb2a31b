"""Reading long output a part at a time, so that the cost does not grow with its length."""

from collections.abc import Sequence

from oncegate.domain.runs import transcripts
from oncegate.domain.runs.executions import Execution
from oncegate.domain.runs.output import Chunk
from oncegate.ports.transaction import Tx

Read = tuple[Sequence[Chunk], range]
"""Stored chunks, and the byte offsets among them that are to be shown."""


def ending_at(tx: Tx, execution: Execution, stop: int, size: int) -> Read:
    """Read about *size* stored bytes before *stop*. What was cut between them does not count."""
    chunks: list[Chunk] = []
    start = stop = min(stop, execution.output_size)
    while size > 0 and (earlier := tx.output.before(execution.id, start, size)):
        for chunk in reversed(earlier):
            if size > 0:
                end = min(chunk.end, start)
                start = max(chunk.start, end - size)
                size -= end - start
                chunks.append(chunk)
    chunks.reverse()
    return chunks, range(transcripts.boundary(chunks, start) if size <= 0 < start else 0, stop)


def starting_at(tx: Tx, execution: Execution, start: int, size: int) -> Read:
    """Read about *size* bytes from *start*, or from the end of the cut in which *start* lies."""
    chunks = tx.output.window(execution.id, start, size + transcripts.LINE_REACH)
    if not chunks:
        return (), range(min(start, execution.output_size), execution.output_size)
    limit = max(start, chunks[0].start) + size
    stop = max(min(chunk.end, limit) for chunk in chunks if chunk.start < limit)
    return chunks, range(start, transcripts.boundary(chunks, stop))
