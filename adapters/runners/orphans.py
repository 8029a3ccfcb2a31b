"""Collecting the orphans of a worker that inherits them, as the first process of a container does.

An orphan that has ended stays a zombie until its new parent waits for it. Waiting for any child
would also take the exit status that a `subprocess.Popen` of a job or a host is owed, and the system
does not say which children were inherited. So a zombie is collected at once only if this process
cannot have started it. The others are left to their owners, until too many have piled up.
"""

import os
import sys
from collections import deque
from collections.abc import Iterable
from contextlib import suppress

from oncegate.adapters.runners.tree import processes

MOST_UNCLAIMED = 100

_PR_GET_CHILD_SUBREAPER = 37

# The latest processes that were traced to a command, each as its id and the time it started.
_descendants: deque[tuple[int, int]] = deque(maxlen=4096)


def expect(descendants: Iterable[tuple[int, int]]) -> None:
    """Note processes that a command has started, which may yet become this process's children."""
    _descendants.extend(descendants)


def inherits_orphans() -> bool:
    if sys.platform != "linux":
        return False
    import ctypes

    subreaper = ctypes.c_int()
    ctypes.CDLL(None).prctl(_PR_GET_CHILD_SUBREAPER, ctypes.byref(subreaper), 0, 0, 0)
    return os.getpid() == 1 or bool(subreaper.value)


class Orphans:
    def __init__(self) -> None:
        self._unclaimed: list[tuple[int, int]] = []  # in the order in which they were found

    def reap(self) -> None:
        if not _has_zombie():
            return
        me, session, traced = os.getpid(), os.getsid(0), set(_descendants.copy())
        doubtful = set()
        for pid, process in processes().items():
            if process.parent != me or not process.ended:
                continue
            # A child of our own is in our session, or else leads a new one.
            if process.session not in (session, pid) or (pid, process.started) in traced:
                _collect(pid)
            else:
                doubtful.add((pid, process.started))
        earlier = [zombie for zombie in self._unclaimed if zombie in doubtful]
        for pid, _ in earlier[:-MOST_UNCLAIMED]:
            _collect(pid)
        self._unclaimed = earlier[-MOST_UNCLAIMED:] + sorted(doubtful.difference(earlier))


def _has_zombie() -> bool:
    try:
        return os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None
    except ChildProcessError:
        return False


def _collect(pid: int) -> None:
    with suppress(ChildProcessError):
        os.waitpid(pid, os.WNOHANG)
