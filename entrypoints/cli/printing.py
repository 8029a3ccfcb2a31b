"""Results go to stdout, as text or JSON; remarks and errors go to stderr.

Nothing is cut or wrapped, whatever the terminal's width, so an id or a secret can always be copied.
"""

import json
import re
import sys
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from itertools import zip_longest
from typing import TYPE_CHECKING

from oncegate.domain.text import as_prose

if TYPE_CHECKING:
    from pydantic import BaseModel

NOTHING = "-"

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_LAYOUT = re.compile(r"([\r\n\t])")

_HALVES = " ▄▀█"
_BLACK_ON_WHITE, _RESET = "\x1b[30;107m", "\x1b[0m"


def note(text: str) -> None:
    sys.stdout.flush()
    print(*map(plain, text.split("\n")), sep="\n", file=sys.stderr, flush=True)


def print_json(value: object) -> None:
    from pydantic_core import to_jsonable_python

    print(json.dumps(to_jsonable_python(value, by_alias=True), indent=2))


def show(view: "BaseModel", as_json: bool, *, but: Collection[str] = ()) -> None:
    """Print one object, a field on each line. Empty fields are left out."""
    if as_json:
        return print_json(view)
    rows = []
    for name, value in view.model_dump(by_alias=False, exclude=set(but)).items():
        heading = name.replace("_", " ")
        records = isinstance(value, list) and any(isinstance(item, dict) for item in value)
        for text in map(cell, value if records else [value]):
            if text != NOTHING:
                rows.append([heading, text])
                heading = ""
    return print_rows(rows)


def table(views: Sequence["BaseModel"], columns: Mapping[str, str], as_json: bool) -> None:
    """A list of objects. *columns* gives, for each heading, the name of a field."""
    if as_json:
        return print_json(views)
    rows = [[cell(getattr(view, name)) for name in columns.values()] for view in views]
    return print_rows([list(columns), *rows])


def print_rows(rows: Sequence[Sequence[str]]) -> None:
    from rich.cells import cell_len

    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for *firsts, last in rows:
        padded = (
            text + " " * (n - cell_len(text)) for text, n in zip(firsts, widths, strict=False)
        )
        print(*padded, last, sep="  ")


def print_output(text: str) -> None:
    """Print a job's output: unchanged to a file or a pipe, and without escapes to a terminal."""
    if sys.stdout.isatty():
        parts = _LAYOUT.split(_COLOUR.sub("", text))
        text = "".join(part if _LAYOUT.fullmatch(part) else plain(part) for part in parts)
    print(text, end="", flush=True)


def cell(value: object) -> str:
    match value:
        case None | "":
            return NOTHING
        case bool():
            return "yes" if value else "no"
        case datetime():
            return value.isoformat(timespec="seconds").replace("+00:00", "Z")
        case list() | tuple():
            return ", ".join(map(cell, value)) or NOTHING
        case dict():
            pairs = (_pair(name, item) for name, item in value.items())
            return " ".join(filter(None, pairs)) or NOTHING
    return plain(str(value))


def plain(text: str) -> str:
    """Escape control characters, so that stored text cannot move the cursor or forge a row."""
    return as_prose(text, lambda char: ascii(char)[1:-1])


def _pair(name: str, value: object) -> str | None:
    if value in (None, "", [], {}):
        return None
    text = cell(value)
    return f"{plain(name)}=({text})" if " " in text else f"{plain(name)}={text}"


def print_qr(text: str) -> None:
    """Two rows to a line. It is dark on light in any theme, as not every scanner reads others."""
    import segno  # It is loaded late, because few commands need it.

    rows = list(segno.make_qr(text, error="m").matrix_iter())
    for upper, lower in zip_longest(rows[::2], rows[1::2], fillvalue=()):
        pairs = zip_longest(upper, lower, fillvalue=0)
        line = "".join(_HALVES[2 * top + bottom] for top, bottom in pairs)
        print(_BLACK_ON_WHITE + line + _RESET if sys.stdout.isatty() else line)
