"""Finding the `module:function` that a job file names.

A process has one module of each name, but jobs come from many folders. Where that could run one
folder's code for another's job, the job fails instead. A module is imported once: a change to its
code takes a restart of the worker.
"""

import functools
import importlib
import importlib.util
import os.path
import pkgutil
import sys
import threading
from collections.abc import Callable, Iterable
from pathlib import Path

from oncegate.adapters.outbound.outcomes import Failure
from oncegate.domain.jobs.targets import Python
from oncegate.domain.messages import message

_lock = threading.Lock()
_folders: list[Path] = []
_added: list[Path] = []  # the folders that were not on the import path before


@functools.cache
def load(target: Python) -> Callable[..., object]:
    folder = Path(os.path.expanduser(target.cwd)).resolve()  # noqa: PTH111
    name = target.python.partition(":")[0]
    _admit(folder)
    importlib.invalidate_caches()
    spec = importlib.util.find_spec(name)
    if spec is None:
        raise Failure(
            message(
                "module_missing",
                "There is no module %(name)s in %(folder)s or among those installed.",
                name=name,
                folder=folder,
            )
        )
    found = Path(spec.origin).resolve() if spec.origin and spec.has_location else None
    own = _sources(name, [folder])
    if found not in own and (own or found in _sources(name, _added)):
        raise Failure(_clash(name, found or "Python itself", folder))
    function: object = pkgutil.resolve_name(target.python)
    if not callable(function):
        raise Failure(message("not_a_function", "%(name)s is not a function.", name=target.python))
    return function


def original_path() -> list[str]:
    """The import path without the folders that were added to it for jobs."""
    added = set(map(str, _added))
    return [entry for entry in map(str, sys.path) if entry not in added]


def _admit(folder: Path) -> None:
    with _lock:
        if folder in _folders:
            return
        if not folder.is_dir():
            raise Failure(
                message(
                    "folder_missing", "The job's folder %(folder)s does not exist.", folder=folder
                )
            )
        for name in list(sys.modules) if _folders else ():
            own = name != "__main__" and _sources(name, [folder])
            if own and (others := _sources(name, _folders) - own):
                raise Failure(_clash(name, min(others), folder))
        if len(_folders) == 1:
            sys.meta_path.insert(0, _Ambiguity())
        _folders.append(folder)
        if folder not in (Path(entry).resolve() for entry in sys.path):
            sys.path.insert(0, str(folder))
            _added.append(folder)


class _Ambiguity:
    """Refuses to import a name that two job folders hold, as no one can tell which is meant."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if len(sources := _sources(name, _folders)) > 1:
            raise ImportError(_clash(name, min(sources), max(sources)), name=name)


def _sources(name: str, folders: Iterable[Path]) -> set[Path]:
    """The files that would be the module *name*, were each of *folders* the only one."""
    stem = name.replace(".", "/")
    choices = ((folder / stem / "__init__.py", folder / f"{stem}.py") for folder in folders)
    files = (next(filter(os.path.isfile, choice), None) for choice in choices)
    return {file.resolve() for file in files if file}


def _clash(name: str, one: Path | str, other: Path) -> str:
    return message(
        "module_clash",
        "One worker cannot take the module %(name)s from both %(one)s and %(other)s; rename one.",
        name=name,
        one=one,
        other=other,
    )
