"""What programs may rely on. A line of `public_face.txt` is never changed or removed.

To add to it on purpose, run `python -m tests.test_public_face`.
"""

import inspect
import re
import tempfile
from enum import Enum
from pathlib import Path

import typer

import oncegate
from oncegate.entrypoints import views
from oncegate.entrypoints.cli.root import app
from oncegate.entrypoints.http.app import OPERATIONS
from oncegate.entrypoints.library.options import JobOptions
from oncegate.entrypoints.library.parts import Parts
from oncegate.entrypoints.settings import Settings

PINNED = Path(__file__).with_name("public_face.txt")


def face(gate):
    return sorted({*library(gate), *commands(typer.main.get_command(app), "oncegate"), *routes()})


def library(gate):
    yield from (f"setting {name}" for name in Settings.model_fields)
    yield from (f"job option {name}" for name in JobOptions.__annotations__)
    for name in oncegate.__all__:
        value = getattr(oncegate, name)
        yield f"name {name}"
        if not isinstance(value, type):
            continue
        if issubclass(value, Enum):
            yield from (f"name {name}.{member.name}" for member in value)
        elif issubclass(value, Exception):
            yield from (f"error {name} is {base.__name__}" for base in value.__mro__[1:-2])
        elif not issubclass(value, views.View):
            yield from members(name, value)
    yield from arguments("Client", oncegate.Client)
    for name in [*vars(Parts), "depends"]:
        if not name.startswith("_"):
            yield from members(f"Gate.{name}", type(getattr(gate, name)))
    for view in descendants(views.View):
        if "[" not in view.__name__ and view.__module__.startswith(views.__name__):
            yield from (f"field {view.__name__}.{field}" for field in view.model_fields)


def members(owner, kind):
    for name in dir(kind):
        if not name.startswith("_"):
            yield f"name {owner}.{name}"
            if inspect.isroutine(member := getattr(kind, name)) and callable(member):
                yield from arguments(f"{owner}.{name}", member)


def arguments(owner, function):
    """One line each, so that a new optional one changes no other."""
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for place, each in enumerate(parameters):
        where = f" at {place}" if each.kind <= each.POSITIONAL_OR_KEYWORD else ""
        stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "")
        default = "" if each.default is each.empty else f" = {each.default!r}"
        yield f"argument {owner}({stars}{each.name}{default}){where}"


def descendants(kind):
    for child in kind.__subclasses__():
        yield child
        yield from descendants(child)


def commands(command, path):
    yield f"command {path}"
    for parameter in command.params:
        yield from (f"command {path} {flag}" for flag in parameter.opts if flag.startswith("-"))
    for name, child in getattr(command, "commands", {}).items():
        yield from commands(child, f"{path} {name}")


def routes():
    for each in OPERATIONS:
        # The console's pages are for people, and may change.
        if not re.match("/tasks/|/static/", each.path):
            route = f"route {each.method} {each.path}"
            yield f"{route} at the {each.door.name} door, needing {each.door.needs}"
            for part, model in ("query", each.query), ("body", each.body):
                fields = model.model_fields.values() if model else ()
                yield from (f"{route} {part} {field.alias}" for field in fields)


def test_the_public_face_is_as_pinned(gate):
    pinned, present = set(PINNED.read_text().splitlines()), set(face(gate))
    # An argument that has gained a default still takes every call that it took without one.
    kept = present | {re.sub(r" = .*\)", ")", line) for line in present}
    assert pinned - kept == set(), "a program written against a release would break"
    assert present - pinned == set(), "new and public: pin it, or make it private"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, oncegate.Gate.create(folder) as fresh:
        lines = {*face(fresh), *PINNED.read_text().splitlines()}
    PINNED.write_text("".join(f"{line}\n" for line in sorted(lines)))
