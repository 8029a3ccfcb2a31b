"""Collects all the mistakes in a definition, each with the path of keys that leads to it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from oncegate.domain.errors import Invalid
from oncegate.domain.text import MAX_LABEL

MAX_SHOWN = 20

Keys = tuple[str, ...]


class Mistakes(Exception):
    """The mistakes of one table. Raising it passes them to the reader of the enclosing table."""

    def __init__(self) -> None:
        self.found: list[tuple[Keys, str]] = []

    def add(self, sentence: str, *keys: str) -> None:
        self.found.append((keys, sentence))

    @contextmanager
    def under(self, *keys: str) -> Iterator[None]:
        """Record the block's errors under *keys*, and continue after the block."""
        try:
            yield
        except Invalid as error:
            self.add(error.detail, *keys)
        except Mistakes as inner:
            self.found += [((*keys, *below), sentence) for below, sentence in inner.found]

    def raise_any(self) -> None:
        if self.found:
            raise self

    def refusal(self, place: Callable[[Keys], str]) -> Invalid:
        lines = [f"{place(keys)}: {sentence}" for keys, sentence in self.found[:MAX_SHOWN]]
        if rest := len(self.found) - len(lines):
            lines.append(f"And {rest} more.")
        return Invalid("\n".join(lines))


def quoted(*keys: str) -> str:
    """The keys joined by dots, shortened and escaped so that they fit on one line."""
    return repr(".".join(key[:MAX_LABEL] for key in keys))
