"""Converting terminal output, with its escape codes and redrawn lines, to plain text."""

import re

# ECMA-48 escape sequences. The terminator is optional, so that a truncated one is removed too.
# It begins with one character class, which the engine scans for several times as fast as a choice.
_CODE = (
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f](?:(?<=\x1b)(?:"
    r"\[[0-?]*[ -/]*[@-~]?"  # colours and cursor movements
    r"|[\]PX^_][^\x07\x1b\n]*"  # titles, and the targets of links
    r"|[ -/]*[0-~]?"  # the rest, such as a choice of character set
    r"))?"
)
_CODES = re.compile(_CODE)
_UNSEEN = re.compile(rf"(?:{_CODE}|\r)++")
_MOST_HELD = 4096


def as_shown(text: str) -> str:
    """Strip escape codes. Of a line that carriage returns redraw, keep only the last version."""
    plain = _CODES.sub("", text)
    if "\r" not in plain:
        return plain
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in plain.split("\n"))


def redraws(text: str) -> bool:
    """Whether the first line of *text* replaces the unfinished line that came before it."""
    return "\r" in _CODES.sub("", text.partition("\n")[0]).rstrip("\r")


def undecided(data: bytes) -> int:
    """Count the trailing bytes that are escape codes or carriage returns, and may be incomplete."""
    tail = data[-_MOST_HELD:].decode("latin-1")
    return sum(len(run[0]) for run in _UNSEEN.finditer(tail) if run.end() == len(tail))
