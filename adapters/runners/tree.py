"""A command's processes, and the program that kills them when their worker cannot.

The guardian runs this file as a script, so it imports only the standard library.
"""

import errno
import math
import os
import select
import signal
import sys
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_PROC = Path("/proc")
_TRACEABLE = sys.platform == "linux"
_UNKNOWN = -1


class Process(NamedTuple):
    parent: int
    group: int
    session: int
    started: int
    ended: bool


class Tree:
    """The process group that *leader* heads and, on Linux, all else that can be traced to it.

    That is its session, whatever prints to the pipe with the inode *pipe*, and the descendants
    and sessions of those. A process once seen stays a member when its parent ends. A *leader* of
    0 is one whose id is not known.
    """

    def __init__(self, leader: int, pipe: int) -> None:
        self.leader = leader
        self._pipe = f"pipe:[{pipe}]"
        # Ids are reused, so a process is known by its id together with the time it started.
        self._seen: dict[int, int | None] = {}
        if leader:
            try:
                process = _read(leader)
                self._seen[leader] = process.started if process else None
            except OSError:
                self._seen[leader] = _UNKNOWN

    def descendants(self) -> list[tuple[int, int]]:
        """The id and start time of each member that was seen, other than the leader."""
        return [(pid, at) for pid, at in self._seen.items() if pid != self.leader and at]

    def pids(self) -> list[int]:
        return list(self._members() or ())

    def alive(self) -> bool:
        members = self._members()
        return send(-self.leader, 0) if members is None else bool(members)

    def terminate(self) -> None:
        members = self._members()
        self._signal(members, signal.SIGTERM)
        self._signal(members, signal.SIGCONT)  # a suspended process would never see the request

    def kill(self) -> None:
        killed: set[int] = set()
        while True:  # a member may fork between the search and the signal
            members = self._members()
            self._signal(members, signal.SIGKILL)
            if members is None or members.keys() <= killed:
                return
            killed.update(members)

    def _signal(self, members: dict[int, Process] | None, number: int) -> None:
        if members is None:
            send(-self.leader, number)
            return
        # Signal each process once: on a second SIGTERM, many programs skip their clean-up.
        for target in {-p.group if p.group in self._seen else pid for pid, p in members.items()}:
            send(target, number)

    def _members(self) -> dict[int, Process] | None:
        """The members that still run and that this user may signal.

        None if they cannot be traced, on this system or for want of a descriptor. The process
        group then stands for the tree.
        """
        if not _TRACEABLE:
            return None
        try:
            table = processes()
        except OSError:
            return None
        below = defaultdict(list)
        for pid, process in table.items():
            below[process.parent].append(pid)
            below[process.session].append(pid)
        self._seen = {
            pid: started
            for pid, started in self._seen.items()
            if pid not in table or started in (table[pid].started, _UNKNOWN)
        }
        waiting = [*self._seen, *filter(self._prints_to_pipe, table)]
        found = {}
        while waiting:
            pid = waiting.pop()
            waiting += below.pop(pid, ())
            if pid in table:
                found[pid] = table[pid]
                self._seen[pid] = table[pid].started
        return {
            pid: process for pid, process in found.items() if not process.ended and send(pid, 0)
        }

    def _prints_to_pipe(self, pid: int) -> bool:
        if pid in (os.getpid(), os.getppid()):
            # A worker that was started with its output closed may hold the pipe as 1 or 2.
            return False
        for descriptor in (1, 2):
            with suppress(OSError):
                if os.readlink(f"/proc/{pid}/fd/{descriptor}") == self._pipe:  # noqa: PTH115
                    return True
        return False


def send(target: int, number: int) -> bool:
    """Signal a process or, if *target* is negative, a group. Say whether any could be reached."""
    if not target:  # to the system, 0 means the sender's own group
        return False
    try:
        os.kill(target, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def processes() -> dict[int, Process]:
    """Every process of a Linux system, by id."""
    pids = (int(entry.name) for entry in _PROC.iterdir() if entry.name.isdigit())
    return {pid: process for pid in pids if (process := _read(pid))}


def _read(pid: int) -> Process | None:
    try:
        fields = (_PROC / f"{pid}/stat").read_bytes().rpartition(b")")[2].split()
        # A process whose first thread has ended looks like a zombie while its others run on.
        ended = fields[0] in b"ZX" and int(fields[17]) <= 1
        return Process(int(fields[1]), int(fields[2]), int(fields[3]), int(fields[19]), ended)
    except IndexError:
        return None
    except OSError as error:
        if error.errno in (errno.EMFILE, errno.ENFILE, errno.ENOMEM):
            raise  # this says nothing about whether the process is there
        return None


def _guard(worker: int) -> None:
    """Obey lines of `PIPE LEADER DEADLINE` (watch) and `PIPE` (forget) until the worker is gone."""
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)  # a worker that is told to end still needs guarding
    os.write(1, b"!")
    watched: dict[int, tuple[Tree, float]] = {}
    unread = b""
    gone = False
    while not gone:
        soonest = min((deadline for _, deadline in watched.values()), default=math.inf)
        select.select([0], [], [], max(0, min(soonest - time.monotonic(), 0.25 if watched else 5)))
        # The time and the worker's death are noted before its orders are read, so that no order
        # sent before then is missed. The end of the pipe is not enough to tell that the worker
        # has died, because a fork of it may hold the pipe open.
        now, gone = time.monotonic(), os.getppid() != worker
        while select.select([0], [], [], 0)[0]:
            if not (data := os.read(0, 1 << 16)):
                gone = True
                break
            unread += data
        *lines, unread = unread.split(b"\n")
        for pipe, order in {int(words[0]): words[1:] for words in map(bytes.split, lines)}.items():
            tree, _ = watched.pop(pipe, (None, None))
            if order:
                if tree is None or tree.leader != int(order[0]):
                    tree = Tree(int(order[0]), pipe)
                watched[pipe] = tree, float(order[1])
        for pipe, (tree, deadline) in list(watched.items()):
            if gone or deadline <= now:
                tree.kill()
                del watched[pipe]
        if lines and not gone:
            time.sleep(0.02)  # lets orders gather, so that short commands do not each wake it


if __name__ == "__main__":
    _guard(int(sys.argv[1]))
