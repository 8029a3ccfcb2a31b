"""Accepting connections, up to a number that leaves descriptors for jobs and the database.

At that number a new connection is not refused, because it may be a health check or a revocation.
Connections that only wait for their clients are dropped to make room for it.
"""

import asyncio
import socket
from collections.abc import Callable, Collection
from contextlib import suppress
from itertools import islice

from oncegate.entrypoints.server.connection import HEAD_SECONDS, Connection
from oncegate.entrypoints.server.listeners import Listener
from oncegate.ports.telemetry import Log

PAUSE_SECONDS = 0.05
YOUNG_SECONDS = 1
"""A connection younger than this is kept: its first request may still be on its way."""


class Acceptor:
    def __init__(
        self,
        listener: Listener,
        new_connection: Callable[[], Connection],
        connections: Collection[Connection],
        most: int,
        log: Log,
    ) -> None:
        self._listener, self._new_connection = listener, new_connection
        self._connections, self._most, self._log = connections, most, log
        self._loop = asyncio.get_running_loop()
        self._opening: dict[asyncio.Task[None], float] = {}
        """The sockets that are still opening, as in a TLS handshake, and when each was accepted."""
        self._pause: asyncio.TimerHandle | None = None

    def start(self) -> None:
        for listening in self._listener.sockets:
            listening.setblocking(False)
            self._loop.add_reader(listening.fileno(), self._accept, listening)

    def close(self) -> None:
        self._stop_reading()
        if self._pause is not None:
            self._pause.cancel()
        for task in self._opening:
            task.cancel()
        for listening in self._listener.sockets:
            listening.close()

    def _accept(self, listening: socket.socket) -> None:
        if len(self._connections) + len(self._opening) >= self._most:
            self._make_room()
            return
        try:
            accepted, _ = listening.accept()
        except (BlockingIOError, ConnectionError):
            return  # Another process has accepted the connection, or the client has given up.
        except OSError:  # Something else has used up the descriptors.
            self._make_room()
            return
        task = self._loop.create_task(self._open(accepted))
        self._opening[task] = self._loop.time()
        task.add_done_callback(self._opening.pop)

    async def _open(self, accepted: socket.socket) -> None:
        tls = self._listener.tls
        with suppress(OSError):  # A Unix socket has no such option.
            accepted.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError):  # The handshake has failed, and the loop has closed the socket.
            await self._loop.connect_accepted_socket(
                self._new_connection,
                accepted,
                ssl=tls,
                ssl_handshake_timeout=HEAD_SECONDS if tls else None,
            )

    def _make_room(self) -> None:
        """Drop the oldest idle connections, or else those that wait for their clients.

        Several go at once, so that a flood does not cost a search for each new connection.
        """
        born_by = self._loop.time() - YOUNG_SECONDS
        old = sorted((c for c in self._connections if c.born <= born_by), key=lambda c: c.born)
        drops: list[Callable[[], object]]
        drops = [task.cancel for task, since in self._opening.items() if since <= born_by]
        drops += [each.drop for each in old if each.is_idle]
        drops = drops or [each.drop for each in old if each.awaits_client]
        batch = self._most // 16 + 1
        for drop in drops[:batch]:
            drop()
        if drops:
            self._log.warning("connections_dropped", count=min(batch, len(drops)), most=self._most)
        else:
            for each in islice(old, batch):
                each.shutdown()  # It closes after its present answer.
        self._stop_reading()
        self._pause = self._loop.call_later(PAUSE_SECONDS, self.start)

    def _stop_reading(self) -> None:
        for listening in self._listener.sockets:
            self._loop.remove_reader(listening.fileno())
