"""Those who want to hear of commits."""

import threading
from collections.abc import Callable


class Subscribers:
    """*watch* runs on a thread for as long as anyone listens. Its argument says when to stop."""

    def __init__(self, watch: Callable[[Callable[[], bool]], None]) -> None:
        self._watch = watch
        self._listeners: dict[object, Callable[[], None]] = {}
        self._lock = threading.Lock()
        self._watcher: threading.Thread | None = None

    def add(self, listener: Callable[[], None]) -> Callable[[], None]:
        key = object()
        with self._lock:
            self._listeners[key] = listener
            if self._watcher is None:
                self._watcher = threading.Thread(
                    target=self._watch, args=[self._wanted], name="oncegate-watcher", daemon=True
                )
                self._watcher.start()

        def remove() -> None:
            self._listeners.pop(key, None)

        return remove

    def notify(self) -> None:
        for listener in list(self._listeners.values()):
            listener()

    def close(self) -> None:
        watcher = self._watcher
        self._listeners.clear()
        if watcher is not None:
            watcher.join()

    def _wanted(self) -> bool:
        with self._lock:
            if not self._listeners:
                self._watcher = None
            return self._watcher is not None
