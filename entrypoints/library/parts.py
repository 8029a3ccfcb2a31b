"""The parts of a gate, such as `gate.tokens`, each with its twin in `gate.aio`."""

from typing import TYPE_CHECKING, Any, Generic, TypeVar, overload

from oncegate.entrypoints.library.access import Access, AsyncAccess
from oncegate.entrypoints.library.audit import AsyncAudit, Audit
from oncegate.entrypoints.library.db import AsyncDb, Db
from oncegate.entrypoints.library.devices import AsyncDevices, Devices
from oncegate.entrypoints.library.executions import AsyncExecutions, Executions
from oncegate.entrypoints.library.hooks import AsyncHooks, Hooks
from oncegate.entrypoints.library.jobs import AsyncJobs, Jobs
from oncegate.entrypoints.library.keys import AsyncKeys, Keys
from oncegate.entrypoints.library.notify import AsyncNotify, Notify
from oncegate.entrypoints.library.part import Part
from oncegate.entrypoints.library.tenants import AsyncTenants, Tenants
from oncegate.entrypoints.library.tokens import AsyncTokens, Tokens
from oncegate.entrypoints.library.trusts import AsyncTrusts, Trusts
from oncegate.entrypoints.library.twins import Async
from oncegate.entrypoints.library.users import AsyncUsers, Users
from oncegate.entrypoints.library.workers import AsyncPools, AsyncWorkers, Pools, Workers

if TYPE_CHECKING:
    from oncegate.entrypoints.library.aio import AsyncGate
    from oncegate.entrypoints.library.gate import Gate

B = TypeVar("B", bound=Part)
A = TypeVar("A", bound=Async[Any])


class Pair(Generic[B, A]):
    """A gate gets the blocking part, and its `aio` the awaitable one. Each is made on first use."""

    def __init__(self, blocking: type[B], awaitable: type[A], *, ready: bool = True) -> None:
        """Without *ready*, the part works on a gate whose decorated jobs are not yet stored."""
        self._blocking, self._awaitable, self._ready = blocking, awaitable, ready

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    @overload
    def __get__(self, gate: "AsyncGate", owner: type) -> A: ...
    @overload
    def __get__(self, gate: "Gate", owner: type) -> B: ...
    def __get__(self, gate: Any, owner: type) -> object:
        if gate is None:
            return self
        part: object
        if isinstance(gate, Async):
            part = self._awaitable(getattr(gate._blocking, self._name))
        else:
            part = self._blocking(gate._ready if self._ready else lambda: gate._runtime)
        return vars(gate).setdefault(self._name, part)


class Parts:
    jobs = Pair(Jobs, AsyncJobs, ready=False)
    workers = Pair(Workers, AsyncWorkers)
    pools = Pair(Pools, AsyncPools)
    executions = Pair(Executions, AsyncExecutions)
    tokens = Pair(Tokens, AsyncTokens)
    trusts = Pair(Trusts, AsyncTrusts)
    users = Pair(Users, AsyncUsers)
    access = Pair(Access, AsyncAccess)
    devices = Pair(Devices, AsyncDevices)
    hooks = Pair(Hooks, AsyncHooks)
    tenants = Pair(Tenants, AsyncTenants)
    audit = Pair(Audit, AsyncAudit)
    db = Pair(Db, AsyncDb, ready=False)
    keys = Pair(Keys, AsyncKeys)
    notify = Pair(Notify, AsyncNotify)
