"""Results go to stdout, as text or JSON; remarks and errors go to stderr.

Nothing is cut or wrapped, whatever the terminal's width, so an id or a secret can always be copied.
"""

import json
import sys
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import BaseModel


def note(text: str) -> None:
    print(*map(plain, text.split("\n")), sep="\n", file=sys.stderr, flush=True)


def print_json(value: object) -> None:
    from pydantic_core import to_jsonable_python

    print(json.dumps(to_jsonable_python(value, by_alias=True), indent=2))


def show(view: "BaseModel", as_json: bool) -> None:
    """One object, a field on each line. Those that are empty are left out."""
    if as_json:
        return print_json(view)
    fields = dict(view.model_dump(by_alias=False).items())
    rows = [[name.replace("_", " "), cell(value)] for name, value in fields.items()]
    return print_rows([row for row in rows if row[1] != "-"])


def table(views: Sequence["BaseModel"], columns: Mapping[str, str], as_json: bool) -> None:
    """A list of objects. *columns* gives, for each heading, the name of a field."""
    if as_json:
        return print_json(views)
    rows = [[cell(getattr(view, name)) for name in columns.values()] for view in views]
    return print_rows([list(columns), *rows])


def print_rows(rows: Sequence[Sequence[str]]) -> None:
    from rich.cells import cell_len

    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        padded = (text + " " * (n - cell_len(text)) for text, n in zip(row, widths, strict=True))
        print("  ".join(padded).rstrip())


def cell(value: object) -> str:
    match value:
        case None | "":
            return "-"
        case bool():
            return "yes" if value else "no"
        case datetime():
            return value.isoformat(timespec="seconds").replace("+00:00", "Z")
        case list() | tuple():
            return ", ".join(map(cell, value)) or "-"
        case dict():
            return " ".join(f"{cell(key)}={cell(item)}" for key, item in value.items()) or "-"
    return plain(str(value))


def plain(text: str) -> str:
    """Stored text must not move the cursor, forge a row or retitle the window."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
