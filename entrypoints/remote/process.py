"""The life of `oncegate worker --url`."""

import gc
import os
import time
from collections.abc import Collection, Mapping
from datetime import timedelta
from pathlib import Path

from oncegate.domain.durations import duration
from oncegate.domain.errors import Invalid, Misconfigured
from oncegate.domain.workers.workers import CONCURRENCY, DRAIN
from oncegate.entrypoints.bootstrap import processes, runners
from oncegate.entrypoints.executor import Executor
from oncegate.entrypoints.remote import credential, recovery
from oncegate.entrypoints.remote.http_transport import HttpTransport
from oncegate.entrypoints.remote.source import RemoteSource
from oncegate.entrypoints.server import forks
from oncegate.entrypoints.server.signals import Stop
from oncegate.entrypoints.stuck_functions import StuckFunctions
from oncegate.ports.worker_protocol import MAX_CONCURRENCY

SPOOL = ".oncegate-spool"


def work(url: str, credential_file: Path, ca_file: Path | None, run_as: Collection[str]) -> None:
    """Run jobs until a signal comes. Raises the gate's refusal, once the runs have been stopped."""
    issued = credential.read(credential_file)
    transport, holder = HttpTransport.to(url, ca_file, issued.headers), issued.device_id
    concurrency, drain = _settings(os.environ)
    if run_as:
        runners.require_switchable(run_as, [credential_file.absolute()])
    processes.make_room_for(concurrency)
    runners.load_all()
    stop, log = Stop(), processes.log()
    log.use_stderr()
    users = runners.served_users(run_as)
    source = RemoteSource(transport, log, users, processes.boot_id(), str(Path.cwd()))
    spool = runners.spool(runners.spool_folder(Path.cwd() / SPOOL, holder), holder)
    runner = runners.runner({}, run_as, spool=spool)
    executor = Executor(source, runner, log, StuckFunctions(), concurrency, spool)
    gc.freeze()
    with forks.shielded():
        recovery.start(spool, holder, RemoteSource(transport, log, users), log)
        executor.start()
        log.info("working", pid=os.getpid())
        while not (stop.asked or source.refusal):
            time.sleep(0.2)
        log.info("draining")
        executor.stop(0 if source.refusal else drain.total_seconds())
    log.info("stopped")
    log.flush()
    if source.refusal:
        raise source.refusal


def _settings(environ: Mapping[str, str]) -> tuple[int, timedelta]:
    """Read the only two settings that it has. `Settings` would take a fifth more memory."""
    slots, drain = (environ.get(f"ONCEGATE_{key}", "").strip() for key in ("CONCURRENCY", "DRAIN"))
    if slots and not (slots.isdecimal() and 1 <= float(slots) <= MAX_CONCURRENCY):
        raise Misconfigured(f"ONCEGATE_CONCURRENCY must be a number from 1 to {MAX_CONCURRENCY}.")
    try:
        return int(slots or CONCURRENCY), duration(drain) if drain else DRAIN
    except Invalid as error:
        raise Misconfigured(f"ONCEGATE_DRAIN is wrong: {error.detail}") from None
