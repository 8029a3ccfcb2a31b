"""An execution's output, attempt by attempt."""

from collections.abc import Iterable, Sequence

from oncegate.domain.runs import output, terminal
from oncegate.domain.runs.executions import Execution
from oncegate.domain.values import Frozen

LINE_REACH = 4096
"""How far `boundary` looks for the end of a line."""


class Part(Frozen):
    attempt: int | None
    """The attempt's number, or None if an older release did not record where each attempt began."""
    text: str
    begins: bool
    """Whether the text starts at the attempt's first byte."""

    @property
    def redraws(self) -> bool:
        """Whether the part's first line replaces the last line that the reader already has."""
        return not self.begins and terminal.redraws(self.text)


def settled(printed: output.Excerpt) -> int:
    """Return the offset at which the next read continues, before any incomplete escape code."""
    return printed.offset - (0 if printed.final else terminal.undecided(printed.data))


def parts(execution: Execution, chunks: Sequence[output.Chunk], span: range) -> list[Part]:
    """What each attempt printed within *span*. Those that printed nothing are left out."""
    starts, size = _starts(execution), execution.output_size
    found = []
    for (attempt, start), stop in zip(starts.items(), [*starts.values(), size][1:], strict=True):
        first, end = max(start, span.start), min(stop, span.stop)
        read = output.excerpt(chunks, first, end, end < size or execution.status.final)
        cut = output.mark(end - read.offset) if read.offset < end < size else ""
        if text := read.text + cut:
            found.append(Part(attempt, text, first == start))
    return found


def boundary(chunks: Sequence[output.Chunk], offset: int) -> int:
    """Return where to divide output, from *offset* on: after a line, or else between characters."""
    data = b""
    for chunk in chunks:
        if chunk.start <= offset + len(data) < chunk.end:
            data += chunk.data[offset + len(data) - chunk.start :][: LINE_REACH - len(data)]
    if 0 < (line := data.find(b"\n") + 1) < len(data):
        return offset + line
    return offset + next(
        (n for n, byte in enumerate(data[:3]) if byte & 0xC0 != 0x80), len(data[:3])
    )


def matching_lines(text: str, sought: str) -> Iterable[tuple[int, str]]:
    """The lines that hold *sought*, literally and in any case, with their numbers."""
    sought = sought.casefold()
    lines = enumerate(text.split("\n"), 1)
    return ((number, line) for number, line in lines if sought in line.casefold())


def _starts(execution: Execution) -> dict[int | None, int]:
    starts: dict[int | None, int] = {1: 0}
    for event in execution.events:
        if event.event == "running" and event.attempt > 1:
            if event.output_start is None:
                return {None: 0}
            starts[event.attempt] = event.output_start
    return starts
