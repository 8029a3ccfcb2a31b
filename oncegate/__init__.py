"""Let other systems, people and devices start your jobs safely.

The names here are the public face. They load on first use, so the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from oncegate.domain.errors import OncegateError as OncegateError
    from oncegate.entrypoints.client import Client as Client
    from oncegate.entrypoints.client import TriggerUnconfirmed as TriggerUnconfirmed
    from oncegate.entrypoints.library.gate import Gate as Gate

_MODULES = {
    "domain.errors": ["OncegateError"],
    "entrypoints.client": ["Client", "TriggerUnconfirmed"],
    "entrypoints.library.gate": ["Gate"],
}

__all__ = sorted(name for names in _MODULES.values() for name in names)


def __getattr__(name: str) -> object:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
