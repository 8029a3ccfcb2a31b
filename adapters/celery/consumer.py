"""The receiving side: our task in a Celery app, and a Celery worker of our own."""

import logging
import threading
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from celery import Celery, signals
from celery.concurrency.thread import TaskPool
from celery.worker import state

from oncegate.adapters.celery import TASK, own_app, queue_of

_A_YEAR = 365 * 24 * 3600


def enlist(app: Celery, run: Callable[[str], None], lanes: Callable[[], Collection[str]]) -> None:
    """Have the workers of a host's app take these lanes, unless `-Q` names their queues."""
    _register(app, run)

    def subscribe(instance: Any, options: Mapping[str, object], **_: object) -> None:
        if instance.app is app:
            for lane in lanes() if not options.get("queues") else ():
                app.amqp.queues.select_add(queue_of(lane))

    signals.celeryd_init.connect(subscribe, weak=False)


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
        _register(self._app, run)
        self._options = {"queues": list(map(queue_of, lanes)), "concurrency": concurrency}
        self._stopping = threading.Event()
        self._complaints = _Complaints(complain)

    def consume(self) -> None:
        """Until `stop`, and then until the runs in hand have ended."""
        for name in ("celery", "kombu"):
            logging.getLogger(name).addHandler(self._complaints)
        while not self._stopping.is_set():
            self._app.WorkController(
                pool_cls=_Threads, without_mingle=True, without_gossip=True, **self._options
            ).start()
            self._stopping.wait(1)  # Celery has given up, on an error that may well pass

    def stop(self) -> None:
        self._stopping.set()
        state.should_stop = 0  # what Celery's own SIGTERM handler does: 0 is the exit status


class _Threads(TaskPool):  # type: ignore[misc]
    """Our app is current in these threads alone, so a job that uses the host's still gets that."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.executor = ThreadPoolExecutor(self.limit, "oncegate-celery", self.app.set_current)


class _Complaints(logging.Handler):
    """Celery's warnings may quote a message, so only their source is passed on."""

    def __init__(self, complain: Callable[[str], None]) -> None:
        super().__init__(logging.WARNING)
        self._complain = complain

    def emit(self, record: logging.LogRecord) -> None:
        self._complain(f"{record.name}.{record.funcName}")


def _register(app: Celery, run: Callable[[str], None]) -> None:
    def task(execution_id: object) -> None:
        run(str(execution_id))

    # The job's own timeout and retries apply, not those that the host gives its tasks.
    limits = {"time_limit": _A_YEAR, "soft_time_limit": _A_YEAR, "acks_late": False}
    app.task(task, name=TASK, shared=False, ignore_result=True, **limits)
