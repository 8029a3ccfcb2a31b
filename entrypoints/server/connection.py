"""Uvicorn's HTTP connection, with the limits that it lacks.

Uvicorn does not limit the size of a request's head, the time to send it, the number of pipelined
requests, or the time to read an answer. The server calls `tick` once a second to count those times.
"""

import asyncio
from typing import Any, cast

import httptools
from starlette.requests import empty_receive
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from oncegate.domain.errors import HeadersTooLarge, Invalid, OncegateError, TooSlow
from oncegate.entrypoints.http.core.answers import refusal
from oncegate.entrypoints.http.core.context import ARRIVED, RequestContext
from oncegate.entrypoints.http.headers import stamp
from oncegate.entrypoints.runtime import Runtime
from oncegate.entrypoints.server.gathering import GatheringTransport

MAX_HEAD = 64 * 1024
HEAD_SECONDS = 10
IDLE_SECONDS = 5
STALL_SECONDS = 60
MAX_PIPELINED = 16


class Connection(HttpToolsProtocol):
    def __init__(self, runtime: Runtime, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._runtime = runtime
        self.born = self.loop.time()
        self._room = MAX_HEAD
        """How many more bytes of a head, or of a body's framing and trailers, may arrive."""
        self._ticks = 0
        self._unsent = self._stalled_ticks = 0
        self._refused = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.transport = cast(asyncio.Transport, GatheringTransport(transport, self.loop))

    def data_received(self, data: bytes) -> None:
        """Feed the parser no more at a time than the head has room for."""
        while data and not self._refused:
            piece, data = data[: self._room], data[self._room :]
            self._room -= len(piece)
            try:
                self.parser.feed_data(piece)
            except httptools.HttpParserUpgrade as upgrade:
                data = self._decline_upgrade() + piece[upgrade.args[0] :] + data
            except httptools.HttpParserError:
                self._refuse(Invalid("The request is not valid HTTP/1.1."))
            else:
                if not self._room:
                    self._refuse(HeadersTooLarge())

    def on_headers_complete(self) -> None:
        self._room, self._ticks = MAX_HEAD, 0
        if self.url.startswith(b"*") or self.parser.get_method() == b"CONNECT":
            raise httptools.HttpParserInvalidURLError
        if len(self.pipeline) >= MAX_PIPELINED:
            # Uvicorn resumes reading after each answer, so its queue could grow without limit.
            raise httptools.HttpParserError
        super().on_headers_complete()
        if not self.parser.should_upgrade():
            # Keep trailers out of the request's headers: a proxy may pass them on unchecked.
            self.headers = []

    def on_body(self, body: bytes) -> None:
        self._room = MAX_HEAD
        super().on_body(body)

    def on_message_complete(self) -> None:
        cast(dict[str, Any], self.scope)[ARRIVED] = True
        super().on_message_complete()

    def on_response_complete(self) -> None:
        """Skip the timer that uvicorn sets after each answer. `tick` closes idle connections."""
        if self.pipeline:
            super().on_response_complete()
        elif not self.transport.is_closing():
            self.flow.resume_reading()

    def resume_writing(self) -> None:
        self._stalled_ticks = 0
        super().resume_writing()

    @property
    def is_idle(self) -> bool:
        """Whether no request is being answered. The head of a new one may be arriving."""
        return not self._is_answering() and not self.transport.get_write_buffer_size()

    @property
    def awaits_client(self) -> bool:
        """Whether the client has yet to send a body or to read an answer."""
        uploading = self._is_answering() and self.cycle.more_body
        return uploading or self.transport.get_write_buffer_size() > 0

    def drop(self) -> None:
        self.transport.abort()

    def _is_answering(self) -> bool:
        cycle = self.cycle
        return cycle is not None and not (cycle.response_complete or cycle.disconnected)

    def tick(self) -> None:
        if self._unsent or self.transport.get_write_buffer_size():
            self._watch_output()
        if not self._is_answering():
            self._watch_input()

    def _watch_output(self) -> None:
        """Abort when the client has stopped reading. `close` would wait for it to read the rest."""
        before, self._unsent = self._unsent, self.transport.get_write_buffer_size()
        self._stalled_ticks = self._stalled_ticks + 1 if 0 < before <= self._unsent else 0
        if self._stalled_ticks >= STALL_SECONDS:
            self.transport.abort()

    def _watch_input(self) -> None:
        """Close the connection if it is idle, or slow with a head or the rest of a refused body."""
        cycle = self.cycle
        if self.transport.is_closing():
            return
        self._ticks += 1
        head_begun = self.scope is not (cycle.scope if cycle else None)
        between_requests = cycle is not None and not (head_begun or cycle.more_body)
        if self._ticks > (IDLE_SECONDS if between_requests else HEAD_SECONDS):
            if head_begun and not self._refused:
                self._refuse(TooSlow())
            self.transport.close()

    def _should_upgrade(self) -> bool:
        """Keep uvicorn from starting a request that offers an upgrade; see `_decline_upgrade`."""
        return True

    def _decline_upgrade(self) -> bytes:
        """Start a new parser, and return the request's head without its Upgrade header.

        Java's client and `curl --http2` offer HTTP/2, and httptools then skips the body: a job
        would start without its parameters.
        """
        version = self.parser.get_http_version().encode()
        lines = [b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, version)]
        lines += [b"%s:%s" % header for header in self.headers if header[0] != b"upgrade"]
        self.parser = httptools.HttpRequestParser(self)
        return b"\r\n".join([*lines, b"", b""])

    def _context_so_far(self) -> RequestContext:
        """Make a context from the headers that were read before the request was refused."""
        headers = self.scope["headers"] if self.scope else []
        scope = {"type": "http", "scheme": self.scheme, "client": self.client, "headers": headers}
        return RequestContext(self._runtime, scope, empty_receive)

    def _refuse(self, error: OncegateError) -> None:
        """Answer with *error* in the JSON envelope, and accept no more requests."""
        self._refused, cycle = True, self.cycle
        if cycle is not None and not cycle.response_complete:
            if cycle.response_started or self.pipeline or not cycle.more_body:
                cycle.keep_alive = False  # Answer the earlier, valid request, and then close.
                return
            # The fault is in this request's body. Tell its handler that the client has gone.
            cycle.disconnected = cycle.response_complete = True
            cycle.waiting_for_100_continue = False
            cycle.message_event.set()
        context, response = self._context_so_far(), refusal(error)
        log, request_id = self._runtime.log, context.origin.request_id or ""
        stamp(response, request_id, context)
        headers = *self.server_state.default_headers, *response.raw_headers
        head = b"".join(b"%s: %s\r\n" % header for header in (*headers, (b"connection", b"close")))
        self.transport.write(STATUS_LINE[response.status_code] + head + b"\r\n" + response.body)
        log.info("request", request=request_id, status=response.status_code, code=error.code)
        # Closing on unread input sends a reset, which can overtake the answer. So input is read
        # and discarded until the client closes the connection, or `tick` does.
        self.flow.resume_reading()
        if self.transport.can_write_eof():
            self.transport.write_eof()
