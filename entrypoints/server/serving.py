"""`oncegate serve`, in one process or several."""

import multiprocessing
import time
from collections.abc import Callable
from multiprocessing.process import BaseProcess

from oncegate.domain.errors import OncegateError
from oncegate.entrypoints.bootstrap.processes import orphan_reaper, raise_limit
from oncegate.entrypoints.identities import prepare_identities
from oncegate.entrypoints.runtime import Runtime
from oncegate.entrypoints.server import forks
from oncegate.entrypoints.server.http_server import HttpServer
from oncegate.entrypoints.server.limits import warn_of_unshared_limits
from oncegate.entrypoints.server.listeners import Listener
from oncegate.entrypoints.server.process import running
from oncegate.entrypoints.server.signals import Stop
from oncegate.entrypoints.worker import Worker
from oncegate.ports.telemetry import Log


def serve(runtime: Runtime, listener: Listener, *, processes: int = 1, worker: bool = True) -> None:
    """Serve until SIGTERM or SIGINT."""
    stop, log = Stop(), runtime.log
    log.use_stderr()
    runtime.limiter.check()
    prepare_identities(runtime)
    warn_of_unshared_limits(runtime)

    def run() -> None:
        raise_limit()
        with (
            forks.shielded(listener.sockets),
            running(runtime, Worker(runtime, serving=True) if worker else None, stop) as drain,
        ):
            HttpServer(runtime, listener, stop, drain).run()

    if processes == 1:
        return run()
    runtime.ready().close()  # so that no thread or connection crosses the fork
    return _supervise(run, processes, listener, stop, log)


def _supervise(
    run: Callable[[], None], count: int, listener: Listener, stop: Stop, log: Log
) -> None:
    """Run *count* children. Replace one that a signal kills, and stop all if one exits."""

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

    reap_orphans = orphan_reaper()  # A container's first process inherits the commands' orphans.
    children = [start() for _ in range(count)]
    while not stop.asked and all((each.exitcode or 0) < 0 for each in _ended(children)):
        for each in _ended(children):
            log.warning("killed", pid=each.pid)
            children[children.index(each)] = start()
        if reap_orphans is not None:
            reap_orphans()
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
