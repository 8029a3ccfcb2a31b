"""The worker protocol over Unix sockets. Only the gate's user can enter their folder."""

import os
import socket
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TypeVar

import msgspec

from oncegate.domain.errors import Conflict, Unavailable
from oncegate.domain.runs.files import Offer
from oncegate.domain.values import Frozen
from oncegate.ports.worker_protocol import FILE_PATH, encode

T = TypeVar("T")

_LONGEST_FOLDER = 75
"""A socket's path has at most 104 bytes."""


class Call(Frozen):
    """One frame. A later release must understand it, because an upgrade can come between."""

    path: str
    holder: str
    pid: int
    body: msgspec.Raw


class Answer(Frozen):
    data: msgspec.Raw = msgspec.Raw(b"null")
    error: str | None = None
    is_final: bool = False
    """Whether the error is a refusal, which a repeat would get too."""


def socket_folder(folder: Path) -> Path:
    """A name for *folder* that is short enough, and valid for the life of this process."""
    if len(os.fsencode(folder)) <= _LONGEST_FOLDER:
        return folder
    return Path(f"/proc/self/fd/{os.open(folder, os.O_RDONLY)}")


def connect(path: Path) -> Connection:
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(1)
        client.connect(str(path))
        client.setblocking(True)
        return Connection(client.detach())


def send_frames(connection: Connection, chunks: Iterable[bytes]) -> None:
    """A file's bytes follow their call or answer, and an empty frame ends them."""
    for chunk in filter(None, chunks):
        connection.send_bytes(chunk)
    connection.send_bytes(b"")


def frames(connection: Connection) -> Iterator[bytes]:
    while frame := connection.recv_bytes():
        yield frame


class SocketTransport:
    """A `Transport`. Each thread has a connection of its own."""

    def __init__(self, folder: Path, own_gate: str, holder: str) -> None:
        self.has_gate = True
        """Whether the last try at connecting found a gate."""
        self._folder, self._holder = socket_folder(folder), holder
        self._own_gate, self._local = self._folder / own_gate, threading.local()

    def post(self, path: str, body: bytes, answer: type[T], seconds: float, /) -> T:
        with self._call(path, body, seconds) as (data, _):
            return msgspec.json.decode(data, type=answer)

    def upload(self, offer: Offer, chunks: Iterator[bytes], seconds: float, /) -> None:
        with self._call(FILE_PATH, encode(offer), seconds, chunks):
            pass

    def download(self, path: str, body: bytes, seconds: float, /) -> Iterator[bytes]:
        with self._call(path, body, seconds) as (_, connection):
            yield from frames(connection)

    def close(self) -> None:
        """The connections end with their threads."""

    @contextmanager
    def _call(
        self, path: str, body: bytes, seconds: float, content: Iterable[bytes] | None = None
    ) -> Iterator[tuple[msgspec.Raw, Connection]]:
        """Yield the answer's data. The connection is used again only if the block ends well."""
        call = Call(path, self._holder, os.getpid(), msgspec.Raw(body))
        connection, gate = getattr(self._local, "open", None) or self._connect()
        self._local.open = None
        try:
            connection.send_bytes(msgspec.json.encode(call))
            if content is not None:
                send_frames(connection, content)
            # Its own gate's answer may hold assignments, which are sent only once.
            if gate != self._own_gate and not connection.poll(seconds):
                raise TimeoutError
            given = msgspec.json.decode(connection.recv_bytes(), type=Answer)
            if given.error is None:
                yield given.data, connection
        except BaseException as error:
            connection.close()
            if isinstance(error, OSError | EOFError):
                raise Unavailable("The gate has gone.") from None
            raise
        self._local.open = connection, gate
        if given.error is not None:
            raise (Conflict if given.is_final else Unavailable)(given.error)

    def _connect(self) -> tuple[Connection, Path]:
        for gate in self._gates():
            with suppress(OSError):
                connection, self.has_gate = connect(gate), True
                return connection, gate
        self.has_gate = False
        raise Unavailable("No gate is running.")

    def _gates(self) -> Iterator[Path]:
        yield self._own_gate
        with suppress(OSError):
            yield from self._folder.glob("*.sock")
