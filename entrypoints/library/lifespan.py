"""The life of a gate inside a host application: it starts and stops with the host's server."""

import asyncio
import signal
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from types import FrameType

from oncegate.entrypoints.identities import prepare_identities
from oncegate.entrypoints.runtime import Runtime
from oncegate.entrypoints.server import forks
from oncegate.entrypoints.server.limits import warn_of_unshared_limits
from oncegate.entrypoints.worker import Worker


class Lifespans:
    """The running lifespans of one gate. There are several if several applications mount it."""

    def __init__(self, runtime: Callable[[], Runtime]) -> None:
        self._runtime = runtime
        self._workers: dict[object, Worker | None] = {}
        """The worker of each lifespan that has one, or None while it is paused."""

    @asynccontextmanager
    async def run(self, *, worker: bool) -> AsyncIterator[None]:
        runtime = await asyncio.to_thread(self._runtime().ready)
        await asyncio.to_thread(runtime.limiter.check)
        await asyncio.to_thread(prepare_identities, runtime)
        warn_of_unshared_limits(runtime)
        loop = runtime.host_loop = asyncio.get_running_loop()
        runtime.stopping, this = False, object()
        drains: list[asyncio.Future[None]] = []

        def drain() -> None:
            if running := self._workers.pop(this, None):
                runtime.log.info("draining")
                drains.append(loop.run_in_executor(None, running.stop))

        def begin_shutdown() -> None:
            runtime.stopping = True
            drain()

        # Drain on the signal: the lifespan ends only after the last request, up to a minute later.
        with forks.shielded(), _on_stop_signal(loop, begin_shutdown):
            if worker:
                self._workers[this] = Worker(runtime, serving=True).start()
            try:
                yield
            finally:
                drain()
                await asyncio.gather(*drains)
                await asyncio.to_thread(self._runtime().close)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stop the workers for the length of this block."""
        paused, self._workers = self._workers, dict.fromkeys(self._workers)
        for worker in filter(None, paused.values()):
            worker.stop()
        try:
            yield
        finally:
            for lifespan in self._workers:
                if paused.get(lifespan):
                    self._workers[lifespan] = Worker(self._runtime(), serving=True).start()


@contextmanager
def _on_stop_signal(loop: asyncio.AbstractEventLoop, react: Callable[[], None]) -> Iterator[None]:
    """Have *loop* call *react* on a signal that the host handles, whose handler still runs."""

    def chain(number: int, hosts: Callable[[int, FrameType | None], object]) -> None:
        def handle(number: int, frame: FrameType | None) -> None:
            with suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(react)
            hosts(number, frame)

        def restore() -> None:
            if signal.getsignal(number) is handle:
                signal.signal(number, hosts)

        signal.signal(number, handle)
        chained.callback(restore)

    with ExitStack() as chained:
        if threading.current_thread() is threading.main_thread():
            for number in forks.STOP_SIGNALS:
                handler = signal.getsignal(number)
                # A program may catch a KeyboardInterrupt and carry on.
                if callable(handler) and handler is not signal.default_int_handler:
                    chain(number, handler)
        yield
