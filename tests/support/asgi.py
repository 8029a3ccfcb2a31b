"""Calling an application directly, for what a client would tidy up or cannot do."""

import asyncio
import json
from dataclasses import dataclass

GONE = object()
"""In a body: the caller hangs up here."""


@dataclass
class StoredResponse:
    status: int = 0
    body: bytes = b""
    chunks_read: int = 0

    @property
    def envelope(self):
        return {key: value for key, value in json.loads(self.body).items() if key != "timestamp"}


async def request(app, method, target, headers=(), body=(), hangs_up=None):
    """*headers* are pairs, sent as they are. *body* is chunks. *hangs_up* is an event."""
    path, _, query = target.partition("?")
    scope = {
        "type": "http",
        "method": method,
        "scheme": "http",
        "path": path,
        "query_string": query.encode(),
        "headers": [(name.lower().encode(), value.encode("latin-1")) for name, value in headers],
        "client": ("127.0.0.1", 50000),
    }
    answer, chunks, hangs_up = StoredResponse(), iter(body), hangs_up or asyncio.Event()

    async def receive():
        nonlocal chunks
        if chunks is None or hangs_up.is_set():
            await hangs_up.wait()
            return {"type": "http.disconnect"}
        if (chunk := next(chunks, None)) is GONE:
            return {"type": "http.disconnect"}
        if chunk is None:
            chunks = None
            return {"type": "http.request"}
        answer.chunks_read += 1
        return {"type": "http.request", "body": chunk, "more_body": True}

    async def send(message):
        answer.status = message.get("status", answer.status)
        answer.body += message.get("body", b"")

    await app(scope, receive, send)
    return answer


def ask(*args, **options):
    return asyncio.run(request(*args, **options))
