"""The life of a process that serves or works: its log, its worker and its end."""

import gc
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from oncegate.entrypoints.bootstrap import processes
from oncegate.entrypoints.runtime import Runtime
from oncegate.entrypoints.server import forks
from oncegate.entrypoints.server.signals import Stop
from oncegate.entrypoints.worker import Worker


@contextmanager
def running(runtime: Runtime, worker: Worker | None, stop: Stop) -> Iterator[Callable[[], None]]:
    """Run *worker*, and drain it at the end. Call the yielded function to drain sooner."""
    log, draining = runtime.ready().log, threading.Event()

    def stop_worker(worker: Worker) -> None:
        draining.wait()
        log.info("draining")
        worker.stop(leave_commands=not stop.ends_commands)

    if worker:
        worker.use_command_worker()
        stop.before_abort = worker.terminate_commands
    # The thread is started now, because by the end the process may be out of threads.
    stopper = worker and threading.Thread(target=stop_worker, args=[worker.start()], daemon=True)
    if stopper:
        stopper.start()
    gc.collect()
    gc.freeze()  # Objects from start-up are never freed, so later collections skip them.
    gc.set_threshold(10_000)  # More objects than a batch of requests holds at once.
    try:
        yield draining.set
    finally:
        draining.set()
        if stopper:
            stopper.join()
        runtime.close()
    log.info("stopped")
    log.flush()


def work(runtime: Runtime) -> None:
    stop, log = Stop(), runtime.log
    log.use_stderr()
    processes.make_room_for(runtime.settings.concurrency)
    with forks.shielded(), running(runtime, Worker(runtime), stop):
        log.info("working", pid=os.getpid())
        while not stop.asked:
            time.sleep(0.2)
