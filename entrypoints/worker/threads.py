"""The worker's threads. They are daemons, so a function that never returns cannot hold up exit."""

import threading
from collections.abc import Callable


def spawn(name: str, target: Callable[..., object], *args: object) -> threading.Thread:
    thread = threading.Thread(target=target, args=args, name=f"oncegate-{name}", daemon=True)
    thread.start()
    return thread
