"""Sending large answers in pieces, within a budget of memory.

An answer stays in memory until its caller has read it, and a caller need not read at all.
"""

import asyncio
import sys
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from pydantic_core import to_json
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from oncegate.domain.errors import Unavailable
from oncegate.entrypoints.shares import Owner, Shares

LARGE = 64 * 1024
BUDGET = 128 * 2**20
STALL_SECONDS = 60

_TEXT_PIECE = 8 * 1024  # JSON may need six bytes for each character.
_BUFFERS = 2 * LARGE
"""The memory that sending one answer takes: the server's write buffer, and the next piece."""


class LargeAnswer(Response):
    """Bytes, or a JSON document around one long string that is encoded only as it is sent."""

    def __init__(
        self,
        content: str | bytes,
        status: int,
        headers: Mapping[str, str] | None = None,
        around: tuple[bytes, bytes] = (b"", b""),
    ) -> None:
        super().__init__(None, status, headers, "application/json")
        self.content, self.around = content, around

    @classmethod
    def replacing(cls, response: Response) -> "LargeAnswer":
        large = cls(bytes(response.body), response.status_code)
        large.raw_headers = response.raw_headers
        return large

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        length = 0
        for piece in self._pieces():
            length += len(piece)
            await asyncio.sleep(0)  # A thread would not help: the encoder holds the GIL.
        headers = [each for each in self.raw_headers if each[0] != b"content-length"]
        headers.append((b"content-length", b"%d" % length))
        try:
            async with asyncio.timeout(STALL_SECONDS) as stall:
                start = {"status": self.status_code, "headers": headers}
                await send({"type": "http.response.start", **start})
                for piece in self._pieces():
                    await send({"type": "http.response.body", "body": piece, "more_body": True})
                    await asyncio.sleep(0)
                    stall.reschedule(asyncio.get_running_loop().time() + STALL_SECONDS)
                await send({"type": "http.response.body"})
        except TimeoutError:
            return  # A server closes the connection of an answer that is left unfinished.

    def _pieces(self) -> Iterator[bytes]:
        content, (before, after) = self.content, self.around
        if isinstance(content, bytes):
            yield from (content[at : at + LARGE] for at in range(0, len(content), LARGE))
            return
        yield before
        for at in range(0, len(content), _TEXT_PIECE):
            yield to_json(content[at : at + _TEXT_PIECE])[1:-1]
        yield after


@dataclass(slots=True)
class _Shared:
    content: str | bytes
    size: int
    readers: int = 0


class AnswerBudget:
    """The memory of answers that are being sent. Equal answers to one owner share their content."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._bytes = Shares()
        self._contents: dict[tuple[Owner, str | bytes], _Shared] = {}

    def charge(self, owner: Owner, answer: LargeAnswer, *, refusable: bool) -> None:
        """Unless this raises `Unavailable`, `release` must follow."""
        with self._lock:
            if refusable and not self._bytes.has_room(owner, BUDGET):
                raise Unavailable("Too many large answers are waiting to be read.")
            fresh = _Shared(answer.content, sys.getsizeof(answer.content))
            shared = self._contents.setdefault((owner, answer.content), fresh)
            answer.content = shared.content
            self._bytes.add(owner, _cost(answer, shared))
            shared.readers += 1

    def release(self, owner: Owner, answer: LargeAnswer) -> None:
        with self._lock:
            shared = self._contents[owner, answer.content]
            shared.readers -= 1
            self._bytes.add(owner, -_cost(answer, shared))
            if not shared.readers:
                del self._contents[owner, answer.content]


def _cost(answer: LargeAnswer, shared: _Shared) -> int:
    """Shared content is charged with its first reader, and released with its last."""
    content = 0 if shared.readers else shared.size
    return _BUFFERS + sum(map(len, answer.around)) + content
