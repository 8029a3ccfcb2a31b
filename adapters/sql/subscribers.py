"""Those who want to hear of commits, by topic."""

import threading
import zlib
from collections.abc import Callable, Collection, Iterable

Listener = Callable[[], None]

_EVERY_TOPIC = -1


def codes(topics: Iterable[str]) -> set[int]:
    """Topics travel between processes as 32-bit checksums, which are short and show no name.

    When two topics share a checksum, a subscriber only looks once more than it had to.
    """
    return {zlib.crc32(topic.encode(errors="replace")) for topic in topics}


class Subscribers:
    """*watch* listens to other processes, on a thread that runs for as long as anyone subscribes.

    Its argument says whether that thread is still wanted.
    """

    def __init__(self, watch: Callable[[Callable[[], bool]], None]) -> None:
        self._watch = watch
        self._listeners: dict[int, dict[object, Listener]] = {}
        self._lock = threading.Lock()
        self._watcher: threading.Thread | None = None

    def add(self, listener: Listener, topics: Iterable[str]) -> Callable[[], None]:
        key, wanted = object(), codes(topics) or {_EVERY_TOPIC}
        with self._lock:
            if self._watcher is None:
                watcher = threading.Thread(
                    target=self._watch, args=[self._wanted], name="oncegate-watcher", daemon=True
                )
                watcher.start()
                self._watcher = watcher
            for code in wanted:
                self._listeners.setdefault(code, {})[key] = listener

        def remove() -> None:
            with self._lock:
                for code in wanted:
                    if self._listeners.get(code, {}).pop(key, None) and not self._listeners[code]:
                        del self._listeners[code]

        return remove

    def notify(self, announced: Collection[int] | None) -> None:
        """Call each subscriber of these codes once. None, after a gap in the news, calls all."""
        called: dict[object, Listener] = {}
        with self._lock:
            for code in self._listeners if announced is None else (*announced, _EVERY_TOPIC):
                called.update(self._listeners.get(code, ()))
        for listener in called.values():
            listener()

    def close(self) -> None:
        with self._lock:
            watcher = self._watcher
            self._listeners.clear()
            self._watcher = None
        if watcher is not None:
            watcher.join()

    def _wanted(self) -> bool:
        with self._lock:
            if self._watcher is not threading.current_thread():
                return False
            if not self._listeners:
                self._watcher = None
            return self._watcher is not None
