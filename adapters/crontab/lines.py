"""The lines of a crontab, read as crontab(5) describes them.

A line may hold a password, so an error never quotes more of it than its time fields.
"""

import re

from oncegate.domain.errors import Invalid
from oncegate.domain.values import Frozen

_BLANKS = " \t"
_VARIABLE = re.compile(r"""(["']?)(?P<name>[^\s="']+)\1[ \t]*=(?P<value>.*)""")
_QUOTED = re.compile(r""" "([^"]*)" | '([^']*)' """, re.VERBOSE)
# In cronie, a leading "-" keeps the entry out of the system's log.
_TIMES = re.compile(r"-?(@\S+|[0-9*~]\S*(?:[ \t]+\S+){4})(?:[ \t]+|$)")
_USER = re.compile(r"(\S*)[ \t]*")
_COMMAND = re.compile(r"(?:\\.?|[^\\%])*+")


class Comment(Frozen):
    text: str


class Variable(Frozen):
    name: str
    value: str


class Entry(Frozen):
    schedule: str
    user: str | None
    written: str
    """The command, with its escapes."""
    command: str
    stdin: str = ""
    is_cut: bool = False
    """Whether a bare % ended the command."""


def parse(line: str, *, system: bool, busybox: bool) -> Comment | Variable | Entry | None:
    """What *line* says, or None if it is blank. A *system* crontab has a user column."""
    line = line.lstrip(_BLANKS).rstrip("\r")
    if not line.strip():
        return None
    if "\r" in line:  # Even in a comment, which would hide the lines that follow.
        raise Invalid("It holds a carriage return; save the file with LF or CRLF line ends.")
    if line.startswith("#"):
        return Comment(line.rstrip())
    if "\0" in line:
        raise Invalid("It holds a NUL character.")
    if variable := _VARIABLE.fullmatch(line):
        return Variable(variable["name"], _value(variable["value"].strip(_BLANKS)))
    if times := _TIMES.match(line):
        return _entry(" ".join(times[1].split()), line[times.end() :], system, busybox)
    raise Invalid("It is neither NAME=value, nor five time fields or a @word and then a command.")


def _value(written: str) -> str:
    if not written.startswith(("'", '"')):
        return written
    if not (quoted := _QUOTED.fullmatch(written)):
        raise Invalid("A value that begins with a quote must end at the matching one.")
    return quoted[1] or quoted[2] or ""


def _entry(schedule: str, rest: str, system: bool, busybox: bool) -> Entry:
    user = None
    if system and (column := _USER.match(rest)):
        user, rest = column[1], rest[column.end() :]
    written = found[0] if not busybox and (found := _COMMAND.match(rest)) else rest
    if not written.strip():
        raise Invalid(f"It has no command after its {'user' if system else 'time fields'}.")
    if written == rest and not rest.rstrip(_BLANKS).endswith("\\"):
        written = rest = rest.rstrip(_BLANKS)
    if busybox:  # It gives no meaning to % or to a backslash.
        return Entry(schedule, user, written, written)
    command = re.sub(r"\\([\\%])", r"\1", written)
    return Entry(
        schedule, user, written, command, _stdin(rest[len(written) + 1 :]), written != rest
    )


def _stdin(written: str) -> str:
    """After the first bare %, each further one is a line break."""
    text = re.sub(r"(?<!\\)%", "\n", written).replace("\\%", "%")
    return text.removesuffix("\n") + "\n" if text else ""
