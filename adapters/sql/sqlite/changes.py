"""How the processes that share a SQLite file tell each other what their commits announced.

The writer appends topic codes to a ring in a file beside the database. It is never synced, since
no listener outlives a power cut. Listeners poll the ring. On Linux the writer also sends each of
them an empty datagram, which ends the wait for the next poll.

The file holds the count of all codes ever written, one byte for each socket that may have a
listener, and then the ring.
"""

import os
import socket
import struct
import sys
import threading
import time
from array import array
from collections.abc import Callable, Collection
from contextlib import closing, suppress
from pathlib import Path

from oncegate.adapters.sql.sqlite.companions import open_companion
from oncegate.adapters.sql.subscribers import Subscribers

POLL = 0.025
RING = 8192
"""Codes. A listener that falls further behind than this wakes all of its subscribers."""
SOCKETS = 32

_HEADER = struct.Struct(f"=Q{SOCKETS}s")
_COUNT = struct.Struct("=Q")
_CODE = array("I").itemsize
_ABSTRACT_SOCKETS = sys.platform == "linux"


class Changes:
    """One store's subscribers, and the position in the ring up to which they were notified."""

    def __init__(self, database: Path) -> None:
        self.subscribers = Subscribers(self._watch)
        self._database = database
        self._listening: ChangeLog | None = None
        self._seen = 0
        self._lock = threading.Lock()

    def publish(self, log: "ChangeLog", codes: Collection[int]) -> None:
        """Tell other processes. Call it after the commit, while the write lock is still held."""
        listening = self._listening
        with suppress(OSError), self._lock:  # the commit stands even if no one can be told
            before, after = log.append(codes, listening.socket_number if listening else None)
            if self._seen == before:  # the writer tells this process's subscribers itself
                self._seen = after

    def abandon(self) -> None:
        """In a forked child, close what the parent's watcher has open."""
        if self._listening is not None:
            self._listening.close()

    def _watch(self, wanted: Callable[[], bool]) -> None:
        while wanted():
            try:
                with closing(ChangeLog(self._database)) as log:
                    self._follow(log, wanted)
            except OSError:  # Without the ring, wake every subscriber at intervals.
                self.subscribers.notify(None)
                time.sleep(10 * POLL)

    def _follow(self, log: "ChangeLog", wanted: Callable[[], bool]) -> None:
        log.listen()
        with self._lock:
            self._listening, self._seen = log, log.count()
        self.subscribers.notify(None)  # something may have happened before anyone listened
        while wanted():
            log.wait()
            with self._lock:
                seen, count = self._seen, log.count()
                self._seen = count
            if count != seen:
                self.subscribers.notify(log.between(seen, count))
        log.stop_listening()


class ChangeLog:
    """The ring's file and one wake-up socket. Only one thread may use it at a time."""

    def __init__(self, database: Path) -> None:
        self._file = os.fdopen(open_companion(database, "changes"), "r+b", buffering=0)
        status = os.fstat(self._file.fileno())
        self._address = f"\0oncegate-{status.st_dev}-{status.st_ino}-"
        self._socket: socket.socket | None = None
        self.socket_number: int | None = None
        if _ABSTRACT_SOCKETS:
            with suppress(OSError):  # A sandbox may forbid the socket. Polling still works.
                self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
                self._socket.setblocking(False)

    def count(self) -> int:
        return self._header()[0]

    def append(self, codes: Collection[int], but_for: int | None) -> tuple[int, int]:
        """Append *codes*, and wake every listener *but for* one. The caller holds the write lock.

        Returns the count before and after.
        """
        before, listening = self._header()
        if not before:  # Allocate the whole ring now, since the disk may be full later.
            self._write(_HEADER.size, bytes(RING * _CODE))
        data, start = array("I", codes)[:RING].tobytes(), before % RING * _CODE
        fits = RING * _CODE - start
        self._write(_HEADER.size + start, data[:fits])
        if data[fits:]:
            self._write(_HEADER.size, data[fits:])
        self._write(0, _COUNT.pack(after := before + len(codes)))
        for number, taken in enumerate(listening):
            if taken and number != but_for and self._socket is not None:
                with suppress(OSError):  # its listener has gone, or has been woken already
                    self._socket.sendto(b"", f"{self._address}{number}")
        return before, after

    def between(self, seen: int, count: int) -> Collection[int] | None:
        """The codes that followed the first *seen*, or None if some may have been overwritten."""
        if not 0 <= count - seen <= RING // 2:
            return None
        ring = array("I", self._read(_HEADER.size, RING * _CODE))
        if self.count() - seen > RING // 2:
            return None
        return [ring[position % RING] for position in range(seen, count)]

    def listen(self) -> None:
        """Take the first free socket address, if there is one."""
        if self._socket is None:
            return
        for number in range(SOCKETS):
            with suppress(OSError):
                self._socket.bind(f"{self._address}{number}")
                self._socket.settimeout(POLL)
                self._write(_COUNT.size + number, b"\1")
                self.socket_number = number
                return

    def wait(self) -> None:
        """Return when a writer's datagram arrives, or when it is time for the next poll."""
        if self._socket is None or self.socket_number is None:
            time.sleep(POLL)
        else:
            with suppress(TimeoutError):
                self._socket.recv(1)

    def stop_listening(self) -> None:
        if self.socket_number is not None:
            self._write(_COUNT.size + self.socket_number, b"\0")

    def close(self) -> None:
        self.socket_number = None
        self._file.close()
        if self._socket is not None:
            self._socket.close()

    def _header(self) -> tuple[int, bytes]:
        count, listening = _HEADER.unpack(self._read(0, _HEADER.size))
        return count, listening

    def _read(self, offset: int, size: int) -> bytes:
        self._file.seek(offset)
        return self._file.read(size).ljust(size, b"\0")

    def _write(self, offset: int, data: bytes) -> None:
        self._file.seek(offset)
        self._file.write(data)
