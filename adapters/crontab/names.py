"""Names for jobs, taken from the programs that they run."""

import re
from collections import Counter
from pathlib import PurePosixPath

_LONGEST = 60
_SEPARATOR = re.compile(r"&&|\|\||;")
_PREPARATION = {"cd", "test", "[", "[[", ".", "source", "sleep", "export", "umask", "command", "if"}
_WRAPPER = re.compile(
    r"sudo|env|exec|nice|ionice|nohup|chronic|timeout|flock|then|(ba|da|z)?sh"
    r"|(python|php|perl|ruby|node)[0-9.]*"
)
_PROGRAM = re.compile(r"(?:[\w.~${}-]*/)*[A-Za-z][\w.-]*", re.ASCII)


class Names:
    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._uses: Counter[str] = Counter()

    def new(self, command: str) -> str:
        """`backup` for `cd /srv && nice ./backup.sh`, and `backup-2` the next time."""
        name = program = _program(command)[:_LONGEST]
        while name in self._taken:
            self._uses[program] += 1
            name = f"{program}-{self._uses[program] + 1}"
        self._taken.add(name)
        return name


def _program(command: str) -> str:
    for part in _SEPARATOR.split(command):
        words = [word.strip("\"'") for word in part.lstrip(" \t({").split()]
        if words and words[0] in _PREPARATION:
            continue
        for path in map(PurePosixPath, filter(_PROGRAM.fullmatch, words)):
            if not _WRAPPER.fullmatch(path.name) and path.suffix != ".lock":
                return path.name.partition(".")[0]
    return "job"
