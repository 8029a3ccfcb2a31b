"""Taking a value out of JSON by a dotted path, as in `{ from = "body.commits.0.id" }`.

Hooks, steps and the claims of ID tokens all follow this rule:

- A dot leads into an object, or is part of a key, as in `labels.app.kubernetes.io/name`.
- A number picks from a list.
- A path that can be read in two ways, with different values, is ambiguous and gives no value.
- A null counts as a value that was not given, so a parameter keeps its default.
"""

from collections.abc import Iterator, Mapping, Sequence

from oncegate.domain.errors import Invalid, InvalidParams
from oncegate.domain.messages import message
from oncegate.domain.values import Frozen

MAX_PATH = 200


class Lookup(Frozen):
    """A dotted path to a value in a document that arrives later, such as a webhook's body."""

    path: str

    def __post_init__(self) -> None:
        if len(self.path) > MAX_PATH or not (self.path.isprintable() and all(self.parts)):
            raise Invalid(
                f"A path is keys joined by dots, like a.b.0.c, in at most {MAX_PATH} characters."
            )

    @property
    def parts(self) -> list[str]:
        return self.path.split(".")

    def find(self, document: object) -> object:
        return find(document, self.path)


def find(document: object, path: str, *, must_exist: bool = False) -> object:
    """The value at *path*, or None. Raises `InvalidParams` if the path is ambiguous.

    With *must_exist*, a missing key is refused as well, but a key that holds null is not.
    """
    found = list(_values_at(document, path.split(".")))
    if must_exist and not found:
        raise InvalidParams(
            message("step_value_missing", "There is no value at %(path)s.", path=path)
        )
    # Compare the types too, because `True == 1` in Python.
    if any((type(each), each) != (type(found[0]), found[0]) for each in found[1:]):
        raise InvalidParams(
            message(
                "path_ambiguous",
                "The path %(path)s is ambiguous: it leads to different values, because a key "
                "holds a dot.",
                path=path,
            )
        )
    return found[0] if found else None


def find_if_clear(masked: object, path: str) -> object:
    """`find` in a masked document, which gives None if masking has made the path ambiguous."""
    try:
        return find(masked, path)
    except InvalidParams:
        return None


def without_nulls(values: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in values.items() if value is not None}


def _values_at(value: object, parts: Sequence[str]) -> Iterator[object]:
    """Yield the value for each way of joining *parts* into keys. No value is visited twice."""
    if not parts:
        yield value
    elif isinstance(value, Mapping):
        for end in range(1, len(parts) + 1):
            if (key := ".".join(parts[:end])) in value:
                yield from _values_at(value[key], parts[end:])
    elif isinstance(value, list) and parts[0].isdecimal() and int(parts[0]) < len(value):
        yield from _values_at(value[int(parts[0])], parts[1:])
