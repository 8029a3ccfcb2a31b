"""The Unix socket at which command workers reach this process."""

import secrets
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from itertools import chain
from multiprocessing.connection import Connection
from pathlib import Path

import msgspec

from oncegate.domain.errors import Damaged, OncegateError, Unavailable
from oncegate.entrypoints.command_worker.transport import (
    Answer,
    Call,
    connect,
    send_frames,
    socket_folder,
)
from oncegate.entrypoints.executor.threads import spawn
from oncegate.entrypoints.server import forks
from oncegate.ports import worker_protocol
from oncegate.ports.telemetry import Log


class CommandSocket:
    """It answers each connection on a thread of its own."""

    def __init__(
        self, folder: Path, answer: Callable[[Call, Connection], object], log: Log
    ) -> None:
        folder, self._answer, self._log = socket_folder(folder), answer, log
        for other in folder.glob("*.sock"):
            try:
                connect(other).close()
            except ConnectionRefusedError:  # Its gate was killed.
                other.unlink(missing_ok=True)
            except OSError:
                pass
        self._path, self._closed = folder / f"{secrets.token_hex(8)}.sock", False
        with ExitStack() as stack:
            self._listener = stack.enter_context(socket.socket(socket.AF_UNIX))
            self._listener.setblocking(True)
            # It gets its name only once it listens, or another gate might take it for abandoned.
            self._listener.bind(str(draft := self._path.with_suffix(".new")))
            self._listener.listen()
            draft.rename(self._path)
            stack.enter_context(forks.shielded([self._listener]))
            self._cleanup = stack.pop_all()
        spawn("command-socket", self._accept)

    @property
    def name(self) -> str:
        return self._path.name

    def close(self) -> None:
        self._closed = True
        with suppress(OSError):
            connect(self._path).close()  # This ends the wait in `accept`.
        self._path.unlink(missing_ok=True)
        self._cleanup.close()

    def _accept(self) -> None:
        while not self._closed:
            try:
                accepted, _ = self._listener.accept()
                accepted.setblocking(True)
                spawn("command-worker", self._serve, Connection(accepted.detach()))
            except (OSError, RuntimeError):  # It is closed, or out of descriptors or threads.
                time.sleep(0.05)

    def _serve(self, connection: Connection) -> None:
        # If a file fails halfway, the worker asks again for the rest, and is then told the cause.
        with connection, suppress(OSError, EOFError, OncegateError):
            while (frame := connection.recv_bytes()) and not self._closed:
                answer, content = self._answer_to(frame, connection)
                connection.send_bytes(msgspec.json.encode(answer))
                if content is not None:
                    send_frames(connection, content)

    def _answer_to(
        self, frame: bytes, connection: Connection
    ) -> tuple[Answer, Iterator[bytes] | None]:
        try:
            value = self._answer(msgspec.json.decode(frame, type=Call), connection)
            if isinstance(value, Iterator):  # A refusal comes in place of the first chunk.
                return Answer(), chain([next(value, b"")], value)
        except OncegateError as error:
            is_final = isinstance(error, Damaged) or not isinstance(error, Unavailable)
            return Answer(error=str(error.detail), is_final=is_final), None
        except EOFError:  # The worker has given up an upload.
            raise
        except Exception as error:
            self._log.failure("command_worker", error)
            return Answer(error="The gate met an error; see its log."), None
        return Answer(msgspec.Raw(worker_protocol.encode(value))), None
