"""Delays small writes to the end of the event loop's iteration, and joins them.

An answer's head and body then take one system call in place of two.
"""

import asyncio

MOST_HELD = 16 * 1024
"""Bytes. More is written at once, so that a client that does not read still pauses its answer."""


class GatheringTransport:
    """Wraps a transport. It has only the methods that uvicorn and `Connection` call."""

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport, self._loop, self._held = transport, loop, b""
        self.abort, self.is_closing = transport.abort, transport.is_closing
        self.get_write_buffer_size = transport.get_write_buffer_size

    def write(self, data: bytes) -> None:
        if not self._held:
            self._loop.call_soon(self._flush)
        self._held += data
        if len(self._held) > MOST_HELD:
            self._flush()

    def can_write_eof(self) -> bool:
        return self._transport.can_write_eof()

    def write_eof(self) -> None:
        self._flush()
        self._transport.write_eof()

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        held, self._held = self._held, b""
        if held and not self.is_closing():
            self._transport.write(held)
