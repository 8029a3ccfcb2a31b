"""Patterns, matched by Python's `re` in child processes.

`re` has no time limit and holds the interpreter's lock while it works, so it cannot run in the
server. Other engines have a limit, but give some patterns another meaning.
"""

import json
import os
import select
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from oncegate.domain.errors import Unavailable
from oncegate.domain.jobs.params import PatternCheck

CPU_SECONDS = 0.25
PATIENCE = 10.0
"""Seconds to wait for a child that gets no processor time."""

_CHILD = Path(__file__).with_name("child.py")


class ChildPatterns:
    """A child is started when no other is idle, and ends when its input is closed."""

    def __init__(self) -> None:
        # By process id, because a forked process must not talk to its parent's children.
        self._idle: dict[int, list[subprocess.Popen[bytes]]] = {}

    def match(self, checks: Sequence[PatternCheck], /) -> Sequence[bool]:
        idle = self._idle.setdefault(os.getpid(), [])
        child = _take(idle)
        try:
            answer = _ask(child, [(check.pattern, check.text) for check in checks])
        except (OSError, ValueError):
            _end(child)
            raise Unavailable("The process that matches patterns did not answer.") from None
        idle.append(child)
        return answer

    def close(self) -> None:
        for child in self._idle.pop(os.getpid(), ()):
            _end(child)


def _take(idle: list[subprocess.Popen[bytes]]) -> subprocess.Popen[bytes]:
    try:
        while (child := idle.pop()).poll() is not None:
            _end(child)
    except IndexError:
        return _start()
    return child


def _start() -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(  # noqa: S603
            [sys.executable, "-I", "-S", _CHILD, str(CPU_SECONDS)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is for the parent, which may still be draining.
        )
    except OSError as error:
        raise Unavailable(f"Cannot start a process to match patterns: {error.strerror}.") from None


def _ask(child: subprocess.Popen[bytes], pairs: list[tuple[str, str]]) -> list[bool]:
    assert child.stdin is not None and child.stdout is not None  # noqa: S101, PT018
    child.stdin.write(json.dumps(pairs).encode() + b"\n")
    child.stdin.flush()
    answers = select.poll()
    answers.register(child.stdout)
    if not answers.poll(PATIENCE * 1000):
        raise TimeoutError
    answer: list[bool] = json.loads(child.stdout.readline())
    return answer


def _end(child: subprocess.Popen[bytes]) -> None:
    child.kill()
    child.communicate()
