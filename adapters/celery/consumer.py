"""The Celery worker that `oncegate worker` runs."""

import logging
import threading
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from celery.concurrency.thread import TaskPool
from celery.worker import state

from oncegate.adapters.celery import own_app, queue_of, register_task


class Consumer:
    """A worker with a pool of threads. It leaves signals to the program that it runs in."""

    def __init__(
        self,
        broker_url: str,
        run: Callable[[str], None],
        lanes: Collection[str],
        concurrency: int,
        complain: Callable[[str], None],
    ) -> None:
        self._app = own_app(broker_url)
        register_task(self._app, run)
        self._options = {"queues": list(map(queue_of, lanes)), "concurrency": concurrency}
        self._stopping = threading.Event()
        self._complaints = _Complaints(complain)

    def consume(self) -> None:
        """Take messages until `stop` is called, and return once the running jobs have ended."""
        for name in ("celery", "kombu"):
            logging.getLogger(name).addHandler(self._complaints)
        while not self._stopping.is_set():
            self._app.WorkController(
                pool_cls=_Threads, without_mingle=True, without_gossip=True, **self._options
            ).start()
            self._stopping.wait(1)  # Celery has given up, but the error may be temporary.

    def stop(self) -> None:
        self._stopping.set()
        state.should_stop = 0  # Celery's own SIGTERM handler does this. 0 is the exit status.


class _Threads(TaskPool):  # type: ignore[misc]
    """Makes the gate's app current only in its own threads, so that jobs still see the host's."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.executor = ThreadPoolExecutor(self.limit, "oncegate-celery", self.app.set_current)


class _Complaints(logging.Handler):
    """Reports where a Celery warning came from, but not its text, which may quote a message."""

    def __init__(self, complain: Callable[[str], None]) -> None:
        super().__init__(logging.WARNING)
        self._complain = complain

    def emit(self, record: logging.LogRecord) -> None:
        self._complain(f"{record.name}.{record.funcName}")
