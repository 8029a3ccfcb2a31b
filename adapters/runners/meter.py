"""Measuring the CPU time and memory of an attempt's processes, and noticing its `memory` limit.

Memory is sampled from `/proc`, because the kernel's own limits do not fit. RLIMIT_AS and
RLIMIT_DATA count what a process has reserved, so Go, Java and Node fail to start far below the
limit. They also count each process alone, and cannot say that they were the cause of a failure.
A control group needs a delegation that most workers do not have.
"""

import math
import os
import resource
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from oncegate.adapters.outbound.outcomes import Failure
from oncegate.domain.messages import message
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.domain.runs.resources import Resources
from oncegate.domain.sizes import format_size
from oncegate.domain.values import replace

SHORTEST_PAUSE, LONGEST_PAUSE, LONGEST_WITH_LIMIT = 0.02, 0.25, 0.1
"""Seconds between samples. The pause grows with the attempt's age."""
TRACE_EVERY = 2.0
"""Seconds between searches for the processes of a limited job that have left their parent."""
_PAUSE_FOR_COST = 20
"""A pause is at least this many times as long as the sample before it took."""

_HAS_PROC = sys.platform == "linux"
_TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
_MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024


class _Process(NamedTuple):
    cpu_seconds: float
    """Its own, and that of the children that it has waited for."""
    resident: int
    peak: int
    children: list[int]


def require_enforceable(limit: int | None) -> None:
    if limit is not None and not _HAS_PROC:
        raise Failure(message("memory_unenforceable", "Only a worker on Linux can limit memory."))


class Meter:
    """Only the attempt's own thread calls it."""

    def __init__(self, leader: int, limit: int | None, trace: Callable[[], Iterable[int]]) -> None:
        """*trace* finds all of the attempt's processes, which is slow."""
        self._leader, self._limit, self._trace = leader, limit, trace
        self._members = {leader}
        self._started = time.monotonic()
        self._sample_at = self._started + SHORTEST_PAUSE
        self._trace_at = self._started + TRACE_EVERY / 4 if limit else math.inf
        self._cpu_seconds = self._cpu_before = 0.0
        self._peak = self._last_total = 0
        self._hit_limit = False

    @property
    def pause(self) -> float:
        """Seconds until the next sample is due."""
        return max(self._sample_at - time.monotonic(), 0.001)

    @property
    def is_near_limit(self) -> bool:
        return self._limit is not None and self._peak > self._limit / 2

    def forget_past(self) -> None:
        """Leave out what the leader used for earlier attempts."""
        with suppress(OSError), open(f"/proc/{self._leader}/clear_refs", "wb", 0) as file:  # noqa: PTH123
            file.write(b"5")  # This resets the process's peak to its present size.
        self.sample()
        self._cpu_before, self._peak = self._cpu_seconds, 0

    def must_kill(self) -> bool:
        """Take a sample if one is due, and say whether the attempt has passed its limit."""
        if (now := time.monotonic()) < self._sample_at:
            return False
        before = time.thread_time()
        self.sample()
        longest = LONGEST_WITH_LIMIT if self._limit else LONGEST_PAUSE
        pause = min(max((now - self._started) / 4, SHORTEST_PAUSE), longest)
        self._sample_at = now + max(pause, _PAUSE_FOR_COST * (time.thread_time() - before))
        if now >= self._trace_at:
            self._trace_at = now + TRACE_EVERY
            self._members.update(self._trace())
        self._hit_limit = self._limit is not None and self._peak > self._limit
        return self._hit_limit

    def sample(self) -> None:
        found: dict[int, _Process] = {}
        waiting = list(self._members) if _HAS_PROC else []
        while waiting:
            if (pid := waiting.pop()) not in found and (process := _read(pid)):
                found[pid] = process
                waiting += process.children
        self._members = {self._leader, *found}
        self._cpu_seconds = max(self._cpu_seconds, sum(p.cpu_seconds for p in found.values()))
        total = sum(process.resident for process in found.values())
        if len(found) > 1 and total > self._peak:  # Forks share pages, which must count once.
            total = sum(_proportional(pid, process) for pid, process in found.items())
        # A total counts only if it lasts. Until its `exec`, a child reports its parent's memory.
        lasting, self._last_total = min(total, self._last_total), total
        self._peak = max(self._peak, lasting, *(process.peak for process in found.values()))

    def add_final(self, usage: resource.struct_rusage) -> None:
        """Take the kernel's account of the leader, and of all that it has waited for."""
        self._cpu_seconds = max(self._cpu_seconds, usage.ru_utime + usage.ru_stime)
        # On Linux a child starts with its parent's peak, so only a higher figure is its own.
        if not _HAS_PROC or usage.ru_maxrss > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss:
            self._peak = max(self._peak, usage.ru_maxrss * _MAXRSS_UNIT)

    def add_to(self, outcome: Outcome) -> Outcome:
        if self._limit and self._hit_limit and outcome.status is not Status.SUCCESS:
            reason = message(
                "memory_exceeded",
                "It was killed for using more than its memory limit of %(limit)s.",
                limit=format_size(self._limit),
            )
            outcome = replace(outcome, reason=reason)
        if not (_HAS_PROC or self._peak):
            return outcome
        cpu_time = round(1000 * (self._cpu_seconds - self._cpu_before))
        return replace(outcome, resources=Resources(cpu_time, self._peak or None))


def _read(pid: int) -> _Process | None:
    try:
        stat = _content(f"/proc/{pid}/stat").rpartition(b")")[2].split()
        ticks, threads = sum(map(int, stat[11:15])), int(stat[17])
        status = _content(f"/proc/{pid}/status")
    except (OSError, IndexError):  # It has ended.
        return None
    children: list[int] = []
    with suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task") if threads > 1 else [pid]:  # noqa: PTH208
            children += map(int, _content(f"/proc/{pid}/task/{thread}/children").split())
    resident, peak = _size(status, b"VmRSS"), _size(status, b"VmHWM")
    return _Process(ticks / _TICKS_PER_SECOND, resident, peak, children)


def _proportional(pid: int, process: _Process) -> int:
    """The process's memory, with each shared page divided among those that share it."""
    try:
        return _size(_content(f"/proc/{pid}/smaps_rollup"), b"Pss")
    except PermissionError:  # For another user's process, that takes the capability SYS_PTRACE.
        return process.resident
    except OSError:
        return 0


def _size(table: bytes, name: bytes) -> int:
    """A line such as `VmRSS:  1024 kB`, in bytes. A process that has ended has no such line."""
    _, found, rest = table.partition(b"\n" + name + b":")
    return 1024 * int(rest.split(None, 1)[0]) if found else 0


def _content(path: str) -> bytes:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return os.read(descriptor, 1 << 16)
    finally:
        os.close(descriptor)
