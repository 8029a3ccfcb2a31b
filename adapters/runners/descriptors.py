"""The limit on open files: raised for the gate, and as it was for the commands that it runs.

Programs that use `select` break on a descriptor above 1,023, and some close every possible one.
"""

import os
import resource
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

_WANTED = 65_536, 10_240  # macOS refuses more than the second, whatever the hard limit says.

_original: int | None = None


def raise_limit() -> None:
    global _original
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in _WANTED:
        limit = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        if soft == resource.RLIM_INFINITY or limit <= soft:
            return
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
            _original = soft
            return


def original_limit() -> int | None:
    """None unless `raise_limit` has raised it."""
    return _original


def with_original_limit(command: Sequence[str], cwd: str, env: Mapping[str, str]) -> Sequence[str]:
    """Put util-linux's `prlimit` in front of *command*, if the limit was raised and it is there.

    Python can set a child's limit only after a full fork, which is slow and unsafe among threads.
    A shell's `ulimit` would alter the environment.
    """
    if _original is None or (prlimit := shutil.which("prlimit", path=os.defpath)) is None:
        return command
    if not _can_start(command[0], cwd, env):
        return command  # Starting it directly raises the error that names the cause.
    return prlimit, f"--nofile={_original}:", "--", *command


def _can_start(program: str, cwd: str, env: Mapping[str, str]) -> bool:
    folders = [""] if "/" in program else os.get_exec_path(env)
    found = next(filter(shutil.which, (Path(cwd, each, program) for each in folders)), None)
    if found is None or not Path(cwd).is_dir():
        return False
    with suppress(PermissionError), found.open("rb") as file:  # A binary need not be readable.
        if (first := file.readline(256)).startswith(b"#!"):
            interpreter = first[2:].replace(b"\t", b" ").strip(b" \n").partition(b" ")[0]
            return Path(cwd, os.fsdecode(interpreter)).exists()
    return True
