"""Uvicorn, in one process or several."""

import asyncio
import multiprocessing
import os
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from multiprocessing.process import BaseProcess
from typing import cast

import uvicorn

from oncegate.domain.errors import OncegateError
from oncegate.entrypoints.http.app import Application
from oncegate.entrypoints.runtime import Runtime
from oncegate.entrypoints.server import forks
from oncegate.entrypoints.server.connection import HEAD_SECONDS, Connection
from oncegate.entrypoints.server.limits import warn_of_unshared_limits
from oncegate.entrypoints.server.listeners import BACKLOG, Listener
from oncegate.entrypoints.server.process import Stop, running
from oncegate.entrypoints.worker import Worker
from oncegate.ports.telemetry import Log

GRACE_SECONDS = 5
TICKS_A_SECOND = 10  # uvicorn's


def serve(runtime: Runtime, listener: Listener, *, processes: int = 1, worker: bool = True) -> None:
    """Until SIGTERM or SIGINT."""
    stop, log = Stop(), runtime.log
    log.use_stderr()
    warn_of_unshared_limits(runtime)
    server = _Server(runtime, listener, stop)

    def run() -> None:
        with (
            forks.shielded(listener.sockets),
            running(runtime, Worker(runtime, serving=True) if worker else None),
        ):
            server.run(list(listener.sockets))

    if processes == 1:
        return run()
    runtime.ready().close()  # so that no thread or connection crosses the fork
    return _supervise(run, processes, listener, stop, log)


class _Server(uvicorn.Server):
    def __init__(self, runtime: Runtime, listener: Listener, stop: Stop) -> None:
        config = uvicorn.Config(
            Application(lambda: runtime),
            http=Connection,
            ws="none",
            interface="asgi3",
            lifespan="off",  # `running` stands in for it
            workers=1,  # or WEB_CONCURRENCY decides
            proxy_headers=False,  # the setting `trusted_proxies` decides, and loopback is not one
            server_header=False,
            log_config=None,
            access_log=False,  # it would print query strings
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        super().__init__(config)
        self._runtime, self._listener, self._stop = runtime, listener, stop

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """They stay with `Stop`. Uvicorn would die of the signal in the end, and not exit 0."""
        yield

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup([])  # it cannot be told how long a TLS handshake may take
        tls = self._listener.tls
        for each in self._listener.sockets:
            server = await asyncio.get_running_loop().create_server(
                partial(Connection, self._runtime.log, self.config, self.server_state, {}),
                sock=each,
                backlog=BACKLOG,
                ssl=tls,
                ssl_handshake_timeout=HEAD_SECONDS if tls else None,
            )
            self.servers.append(server)
        self._runtime.log.info("serving", url=self._listener.url, pid=os.getpid())

    async def on_tick(self, counter: int) -> bool:
        if counter % TICKS_A_SECOND == 0:
            for connection in list(self.server_state.connections):
                cast(Connection, connection).tick()
        self._runtime.stopping = self.should_exit = self._stop.asked
        return await super().on_tick(counter)


def _supervise(
    run: Callable[[], None], count: int, listener: Listener, stop: Stop, log: Log
) -> None:
    """A child that is killed is replaced. One that ends by itself ends them all."""

    def child() -> None:
        try:
            run()
        except Exception as error:
            log.failure("failure", error)
            log.flush()
            raise SystemExit(1) from None

    def start() -> BaseProcess:
        log.flush()  # This ends the log's thread, which must not run during a fork.
        process = multiprocessing.get_context("fork").Process(target=child)
        process.start()
        return process

    children = [start() for _ in range(count)]
    while not stop.asked and all((each.exitcode or 0) < 0 for each in _ended(children)):
        for each in _ended(children):
            log.warning("killed", pid=each.pid)
            children[children.index(each)] = start()
        time.sleep(0.2)
    for listening in listener.sockets:
        listening.close()
    for each in children:
        each.terminate()
    for each in children:
        each.join()
    if any(each.exitcode for each in children):
        raise OncegateError("A server process failed; its log says where.")


def _ended(children: list[BaseProcess]) -> list[BaseProcess]:
    return [each for each in children if not each.is_alive()]
