"""Taking a value out of JSON by a dotted path, as in `{ from = "body.commits.0.id" }`."""

from collections.abc import Mapping
from dataclasses import dataclass

from oncegate.domain.errors import Invalid

MAX_PATH = 200


@dataclass(frozen=True, slots=True)
class Lookup:
    """A value that is known only later, and the path at which it will be found."""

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
        """The value at the path, or None if there is none. A number picks from a list."""
        value = document
        for part in self.parts:
            if isinstance(value, Mapping):
                value = value.get(part)
            elif isinstance(value, list) and part.isdecimal() and int(part) < len(value):
                value = value[int(part)]
            else:
                return None
        return value
