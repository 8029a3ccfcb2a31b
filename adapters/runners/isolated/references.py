"""Naming a decorated function so that a new process can import it."""

import ast
import importlib
import inspect
import sys
from collections.abc import Callable, Iterator
from functools import cache, reduce
from pathlib import Path
from types import ModuleType
from typing import cast

from oncegate.adapters.outbound.outcomes import Failure
from oncegate.domain.messages import message
from oncegate.domain.values import Frozen

_SCRIPT = "__mp_main__"  # the name under which `multiprocessing` also imports a script again


class Reference(Frozen):
    module: str
    name: str
    wrappers: int
    """How many decorators stand above `@gate.job`. The job does not include them."""
    script: str | None
    """The file to import, if the module is the script that Python was started with."""

    def load(self) -> Callable[..., object]:
        module = (
            _import_script(self.script) if self.script else importlib.import_module(self.module)
        )
        return cast(Callable[..., object], list(_layers(module, self.name))[self.wrappers])


@cache
def reference_to(function: Callable[..., object]) -> Reference:
    written = inspect.unwrap(function)
    module, name = sys.modules.get(written.__module__), written.__qualname__
    wrappers = next((n for n, each in enumerate(_layers(module, name)) if each is function), None)
    if module is None or wrappers is None:
        raise Failure(
            message(
                "isolated_not_importable",
                "An isolated job's function must be importable by its name, and %(name)s is not. "
                "Define and decorate it at the top level of a module.",
                name=name,
            )
        )
    if module.__name__ not in ("__main__", _SCRIPT):
        return Reference(module.__name__, name, wrappers, None)
    file = getattr(module, "__file__", None)
    if file is None or not _has_main_guard(Path(file)):
        raise Failure(
            message(
                "isolated_unguarded_script",
                "An isolated job's process imports the main script again. Save the script as a "
                "file, and start its work under 'if __name__ == \"__main__\":'.",
            )
        )
    if module.__spec__:  # started with `python -m`, so it may use relative imports
        return Reference(module.__spec__.name, name, wrappers, None)
    return Reference(_SCRIPT, name, wrappers, file)


def _layers(module: ModuleType | None, name: str) -> Iterator[object]:
    """What the module calls *name*, and then each function that it wraps."""
    found = reduce(lambda owner, part: getattr(owner, part, None), name.split("."), module)
    while found is not None:
        yield found
        found = getattr(found, "__wrapped__", None)


def _has_main_guard(script: Path) -> bool:
    """Without one, importing the script would do all of its work a second time."""
    statements = ast.parse(script.read_bytes()).body if script.is_file() else []
    return any(
        isinstance(each, ast.If) and "__main__" in ast.dump(each.test) for each in statements
    )


@cache
def _import_script(file: str) -> ModuleType:
    module = sys.modules["__main__"] = sys.modules[_SCRIPT] = ModuleType(_SCRIPT)
    module.__file__ = file
    exec(compile(Path(file).read_bytes(), file, "exec"), vars(module))  # noqa: S102
    return module
