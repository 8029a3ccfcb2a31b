"""Let other systems, people and devices start your jobs safely.

The names here are the public face. They load on first use, so the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from oncegate.domain.errors import Conflict as Conflict
    from oncegate.domain.errors import ExecutionNotFound as ExecutionNotFound
    from oncegate.domain.errors import Forbidden as Forbidden
    from oncegate.domain.errors import Invalid as Invalid
    from oncegate.domain.errors import InvalidParams as InvalidParams
    from oncegate.domain.errors import JobNotFound as JobNotFound
    from oncegate.domain.errors import JobNotTriggerable as JobNotTriggerable
    from oncegate.domain.errors import KeyReused as KeyReused
    from oncegate.domain.errors import Misconfigured as Misconfigured
    from oncegate.domain.errors import NotFound as NotFound
    from oncegate.domain.errors import OncegateError as OncegateError
    from oncegate.domain.errors import RateLimited as RateLimited
    from oncegate.domain.errors import Unauthenticated as Unauthenticated
    from oncegate.domain.errors import Unavailable as Unavailable
    from oncegate.domain.jobs.params import ChoicesFrom as ChoicesFrom
    from oncegate.domain.jobs.params import SecretParam as SecretParam
    from oncegate.domain.jobs.polling import TryLater as TryLater
    from oncegate.domain.runs.executions import Status as Status
    from oncegate.entrypoints.client import Client as Client
    from oncegate.entrypoints.client import TriggerUnconfirmed as TriggerUnconfirmed
    from oncegate.entrypoints.library.gate import Gate as Gate
    from oncegate.entrypoints.library.testing import Sandbox as Sandbox
    from oncegate.entrypoints.views import AuditEvent as AuditEvent
    from oncegate.entrypoints.views import Device as Device
    from oncegate.entrypoints.views import Execution as Execution
    from oncegate.entrypoints.views import ExecutionDetail as ExecutionDetail
    from oncegate.entrypoints.views import ExecutionRecord as ExecutionRecord
    from oncegate.entrypoints.views import IssuedDevice as IssuedDevice
    from oncegate.entrypoints.views import IssuedToken as IssuedToken
    from oncegate.entrypoints.views import Job as Job
    from oncegate.entrypoints.views import JobChange as JobChange
    from oncegate.entrypoints.views import JobDetail as JobDetail
    from oncegate.entrypoints.views import Token as Token
    from oncegate.entrypoints.views import User as User
    from oncegate.entrypoints.views.access import Trust as Trust
    from oncegate.entrypoints.views.hooks import Hook as Hook
    from oncegate.entrypoints.views.hooks import HookDelivery as HookDelivery
    from oncegate.entrypoints.views.hooks import IssuedHook as IssuedHook
    from oncegate.entrypoints.views.principals import AdminPrincipal as AdminPrincipal
    from oncegate.entrypoints.views.principals import DevicePrincipal as DevicePrincipal
    from oncegate.entrypoints.views.principals import ServicePrincipal as ServicePrincipal
    from oncegate.ports.current import CurrentAttempt as CurrentAttempt
    from oncegate.ports.current import current as current

_MODULES = {
    "domain.errors": [
        "Conflict",
        "ExecutionNotFound",
        "Forbidden",
        "Invalid",
        "InvalidParams",
        "JobNotFound",
        "JobNotTriggerable",
        "KeyReused",
        "Misconfigured",
        "NotFound",
        "OncegateError",
        "RateLimited",
        "Unauthenticated",
        "Unavailable",
    ],
    "domain.runs.executions": ["Status"],
    "domain.jobs.params": ["ChoicesFrom", "SecretParam"],
    "domain.jobs.polling": ["TryLater"],
    "entrypoints.client": ["Client", "TriggerUnconfirmed"],
    "entrypoints.library.gate": ["Gate"],
    "entrypoints.library.testing": ["Sandbox"],
    "entrypoints.views": [
        "AuditEvent",
        "Device",
        "Execution",
        "ExecutionDetail",
        "ExecutionRecord",
        "IssuedDevice",
        "IssuedToken",
        "Job",
        "JobChange",
        "JobDetail",
        "Token",
        "User",
    ],
    "entrypoints.views.hooks": ["Hook", "HookDelivery", "IssuedHook"],
    "entrypoints.views.principals": ["AdminPrincipal", "DevicePrincipal", "ServicePrincipal"],
    "entrypoints.views.access": ["Trust"],
    "ports.current": ["CurrentAttempt", "current"],
}

__all__ = sorted(name for names in _MODULES.values() for name in names)


def _load(name: str) -> object:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


if not TYPE_CHECKING:  # a checker would take any misspelt name for one that loads
    __getattr__ = _load
