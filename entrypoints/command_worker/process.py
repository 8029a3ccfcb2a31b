"""The life of the command worker."""

import gc
import os
import resource
import select
import signal
import sys
import threading
from pathlib import Path

import msgspec

from oncegate.domain.values import Frozen
from oncegate.entrypoints.bootstrap import processes, runners
from oncegate.entrypoints.command_worker.transport import SocketTransport
from oncegate.entrypoints.executor import Executor
from oncegate.entrypoints.remote.source import RemoteSource
from oncegate.entrypoints.stuck_functions import StuckFunctions

POLL = 0.05


class Orders(Frozen):
    """The one line on its standard input, which the gate keeps open until it leaves."""

    folder: str
    gate: str
    """The name of its gate's socket in that folder."""
    gate_pid: int
    holder: str
    concurrency: int
    run_as: frozenset[str]
    open_files: int | None
    """The limit that the gate had before it raised its own."""


def main() -> None:
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    orders = msgspec.json.decode(sys.stdin.buffer.readline(), type=Orders)
    if orders.open_files is not None:
        _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (orders.open_files, hard))
    processes.make_room_for(orders.concurrency)
    folder, log = Path(orders.folder), processes.log()
    log.use_stderr()
    transport = SocketTransport(folder, orders.gate, orders.holder)
    source, spool = RemoteSource(transport, log, ()), runners.spool(folder, orders.holder)
    runner = runners.runner({}, orders.run_as, spool=spool)
    # The gate counts the slots. With one to spare, this worker always asks for what it hands over.
    executor = Executor(source, runner, log, StuckFunctions(), orders.concurrency + 1, spool)
    gc.freeze()
    executor.start()
    while not stop.is_set() and os.getppid() == orders.gate_pid:
        if select.select([sys.stdin], [], [], 5 * POLL)[0]:
            break
    executor.claim_no_more()
    while not stop.wait(POLL) and not executor.has_ended:
        if not transport.has_gate and executor.has_spooled_all:
            break
    executor.stop(drain=0, can_report=lambda: transport.has_gate)
    log.flush()
