"""Uvicorn's server, with our own connections, limits and signals.

Only this module and `connection` use more of uvicorn than it documents.
tests/entrypoints/server/test_uvicorn_internals.py fails when a release changes any of that.
"""

import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import cast

import uvicorn

from oncegate.entrypoints.http.app import Application
from oncegate.entrypoints.runtime import Runtime
from oncegate.entrypoints.server.acceptor import Acceptor
from oncegate.entrypoints.server.connection import Connection
from oncegate.entrypoints.server.listeners import Listener
from oncegate.entrypoints.server.signals import Stop

GRACE_SECONDS = 5
TICKS_A_SECOND = 10  # Uvicorn calls `on_tick` this often.


class HttpServer(uvicorn.Server):
    def __init__(
        self,
        runtime: Runtime,
        listener: Listener,
        stop: Stop,
        on_shutdown: Callable[[], None] = lambda: None,
    ) -> None:
        config = uvicorn.Config(
            Application(lambda: runtime),
            http=Connection,
            ws="none",
            interface="asgi3",
            lifespan="off",  # `process.running` takes its place.
            workers=1,  # Otherwise WEB_CONCURRENCY decides.
            proxy_headers=False,  # The setting `trusted_proxies` decides.
            server_header=False,
            log_config=None,
            access_log=False,  # It would print query strings.
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        super().__init__(config)
        self._runtime, self._listener = runtime, listener
        self._stop, self._on_shutdown = stop, on_shutdown
        self._connections = cast(set[Connection], self.server_state.connections)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leave signals to `Stop`. Uvicorn would re-raise the signal, and so not exit with 0."""
        yield

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup([])  # No sockets: `Acceptor` accepts, within its limits.
        log, most = self._runtime.log, os.sysconf("SC_OPEN_MAX") * 3 // 4
        new_connection = partial(Connection, self._runtime, self.config, self.server_state, {})
        self._acceptor = Acceptor(self._listener, new_connection, self._connections, most, log)
        self._acceptor.start()
        log.info("serving", url=self._listener.url, pid=os.getpid())

    async def on_tick(self, counter: int) -> bool:
        if counter % TICKS_A_SECOND == 0:
            for connection in list(self._connections):
                connection.tick()
        self.should_exit = self._stop.asked
        return await super().on_tick(counter)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._acceptor.close()
        self._runtime.stopping = True
        self._on_shutdown()
        await super().shutdown()
