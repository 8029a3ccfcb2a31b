"""Every mistake in a definition at once, each with the keys that lead to it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from oncegate.domain.errors import Invalid
from oncegate.domain.text import MAX_LABEL

MAX_SHOWN = 20

Keys = tuple[str, ...]


class Mistakes(Exception):
    """Gathers refusals, and is raised to hand them to the table above."""

    def __init__(self) -> None:
        self.found: list[tuple[Keys, str]] = []

    def add(self, sentence: str, *keys: str) -> None:
        self.found.append((keys, sentence))

    @contextmanager
    def under(self, *keys: str) -> Iterator[None]:
        """Note what the block refuses, and carry on after it."""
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
    """A dotted key, safe on one line whatever it holds."""
    return repr(".".join(key[:MAX_LABEL] for key in keys))
