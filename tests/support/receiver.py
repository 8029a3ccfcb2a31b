"""A real HTTP server on loopback, which answers as scripted and records what it is sent.

    with Receiver(502, 200) as receiver:      # the last answer repeats; the default is 200
        ...                                   # send to receiver.url
        first, second = receiver.wait_for(2)

An answer is a status code, an `StoredResponse`, `HANG`, `DRIP` or `DROP`.
"""

import json
import select
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANG = "accepts the request and never answers"
DRIP = "answers 200, then sends its body a byte at a time without end"
DROP = "closes the connection without an answer"


@dataclass(frozen=True)
class StoredResponse:
    status: int = 200
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    """With the query."""
    headers: Message
    body: bytes
    over: threading.Event = field(default_factory=threading.Event)
    """Set once it is answered, or the sender has hung up."""

    def json(self):
        return json.loads(self.body)


class Receiver:
    def __init__(self, *answers, tls=None):
        """*tls* is a server's `ssl.SSLContext`."""
        self.requests = []
        self._answers = answers or (200,)
        self._arrived = threading.Condition()
        self._closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self._server.request_queue_size = 128
        self._server.server_bind()
        self._server.server_activate()
        self._server.receiver = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def wait_for(self, count=1, timeout=30):
        """The requests so far, once there are at least *count*."""
        with self._arrived:
            arrived = self._arrived.wait_for(lambda: len(self.requests) >= count, timeout)
            assert arrived, f"{len(self.requests)} of {count} requests arrived"
            return list(self.requests)

    def _record(self, request):
        with self._arrived:
            answer = self._answers[min(len(self.requests), len(self._answers) - 1)]
            self.requests.append(request)
            self._arrived.notify_all()
        return StoredResponse(answer) if isinstance(answer, int) else answer


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, self.headers, body)
        answer = self.server.receiver._record(request)
        with suppress(OSError):
            if answer is HANG:
                self._hold(b"")
            elif answer is DRIP:
                self._begin(200, {})
                self._hold(b".")
            elif answer is not DROP:
                self._begin(answer.status, {"Content-Length": len(answer.body), **answer.headers})
                self.wfile.write(b"" if self.command == "HEAD" else answer.body)
        request.over.set()

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = _serve

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def _hold(self, drop):
        closing = self.server.receiver._closing
        while not (closing.is_set() or select.select([self.connection], [], [], 0.02)[0]):
            self.wfile.write(drop)

    def log_message(self, *_):
        pass
