"""The long-running processes: `serve` and `worker`."""

import signal
import threading
from pathlib import Path

import uvicorn

from oncegate.entrypoints import logs
from oncegate.entrypoints.library.gate import Gate


def serve(
    gate: Gate, host: str, port: int, cert: Path | None, key: Path | None, *, worker: bool
) -> None:
    gate._core.log.sink = logs.to_stderr
    gate._runs_worker = worker
    signal.signal(signal.SIGTERM, lambda *_: None)
    config = uvicorn.Config(
        gate.app,
        host=host,
        port=port,
        ssl_certfile=cert,
        ssl_keyfile=key,
        ws="none",
        workers=1,
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=5,
    )
    gate._core.log.info("serving")
    uvicorn.Server(config).run()


def work(gate: Gate) -> None:
    gate._core.log.sink = logs.to_stderr
    stop = threading.Event()
    for number in signal.SIGTERM, signal.SIGINT:
        signal.signal(number, lambda *_: stop.set())
    worker = gate._worker().start()
    gate._core.log.info("working")
    stop.wait()
    worker.stop()
