"""Moving one attempt's files to and from its source, through outages of that source."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

from oncegate.domain.errors import Conflict, Damaged, Unavailable
from oncegate.domain.messages import message
from oncegate.domain.runs.files import InputFile, Inputs
from oncegate.ports.runner import Content
from oncegate.ports.work import FileSource

T = TypeVar("T")

FIRST_PAUSE, LONGEST_PAUSE = 0.05, 2.0


class SourceTransfers:
    """A `Transfers`. Only the attempt's own thread calls it."""

    def __init__(
        self,
        source: FileSource,
        key: tuple[str, int],
        begin_storing: Callable[[], None],
        must_give_up: Callable[[], bool],
    ) -> None:
        self._source, self._key = source, key
        self._begin_storing, self._must_give_up = begin_storing, must_give_up

    def inputs(self) -> Inputs:
        return self._persist(partial(self._source.list_inputs, *self._key))

    def read(self, file: InputFile) -> Iterator[bytes]:
        """After an interruption it goes on from the last byte that arrived."""
        offset, pauses = 0, self._pauses()
        while offset < file.size:
            try:
                for chunk in self._watched(self._source.read_input(*self._key, file, offset)):
                    offset += len(chunk)
                    yield chunk
                return
            except Damaged:
                raise
            except (Unavailable, OSError):
                next(pauses)

    def put(self, name: str, size: int, content: Content) -> None:
        self._begin_storing()
        put = partial(self._source.put_file, *self._key, name, size)
        self._persist(partial(put, lambda: self._watched(content())))

    def _persist(self, call: Callable[[], T]) -> T:
        pauses = self._pauses()
        while True:
            try:
                return call()
            except Damaged:
                raise
            except (Unavailable, OSError):
                next(pauses)

    def _pauses(self) -> Iterator[None]:
        pause = FIRST_PAUSE
        while True:
            self._require_wanted()
            time.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE)
            yield

    def _watched(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self._require_wanted()
            yield chunk

    def _require_wanted(self) -> None:
        if self._must_give_up():
            raise Conflict(message("transfer_stopped", "The attempt was stopped first."))
