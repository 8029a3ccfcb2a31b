"""The parts of a gate, such as `gate.tokens` and `gate.aio.tokens`."""

from functools import cached_property
from typing import Any, overload

from oncegate.entrypoints.library.access import Access, Audit, Tenants
from oncegate.entrypoints.library.db import Db, Keys
from oncegate.entrypoints.library.devices import Devices
from oncegate.entrypoints.library.executions import AsyncExecutions, Executions
from oncegate.entrypoints.library.hooks import Hooks
from oncegate.entrypoints.library.jobs import Jobs
from oncegate.entrypoints.library.notify import Notify
from oncegate.entrypoints.library.operations import Awaiting, Blocking, M, Part
from oncegate.entrypoints.library.tokens import Tokens
from oncegate.entrypoints.library.trusts import Trusts
from oncegate.entrypoints.library.users import Users
from oncegate.entrypoints.library.workers import Pools, Workers


class _ExecutionsByMode:
    """This part has a class for each mode, because waiting cannot simply be moved to a thread."""

    @overload
    def __get__(self, gate: Part[Blocking], owner: type) -> Executions: ...
    @overload
    def __get__(self, gate: Part[Awaiting], owner: type) -> AsyncExecutions: ...
    def __get__(self, gate: Any, owner: type) -> object:
        if gate is None:
            return self
        kind = Executions if gate._mode is Blocking else AsyncExecutions
        return vars(gate).setdefault("executions", kind(gate._transport, gate._mode))


class Parts(Part[M]):
    executions = _ExecutionsByMode()

    @cached_property
    def jobs(self) -> Jobs[M]:
        return Jobs(self._transport, self._mode)

    @cached_property
    def workers(self) -> Workers[M]:
        return Workers(self._transport, self._mode)

    @cached_property
    def pools(self) -> Pools[M]:
        return Pools(self._transport, self._mode)

    @cached_property
    def tokens(self) -> Tokens[M]:
        return Tokens(self._transport, self._mode)

    @cached_property
    def trusts(self) -> Trusts[M]:
        return Trusts(self._transport, self._mode)

    @cached_property
    def users(self) -> Users[M]:
        return Users(self._transport, self._mode)

    @cached_property
    def access(self) -> Access[M]:
        return Access(self._transport, self._mode)

    @cached_property
    def devices(self) -> Devices[M]:
        return Devices(self._transport, self._mode)

    @cached_property
    def hooks(self) -> Hooks[M]:
        return Hooks(self._transport, self._mode)

    @cached_property
    def tenants(self) -> Tenants[M]:
        return Tenants(self._transport, self._mode)

    @cached_property
    def audit(self) -> Audit[M]:
        return Audit(self._transport, self._mode)

    @cached_property
    def db(self) -> Db[M]:
        return Db(self._transport, self._mode)

    @cached_property
    def keys(self) -> Keys[M]:
        return Keys(self._transport, self._mode)

    @cached_property
    def notify(self) -> Notify[M]:
        return Notify(self._transport, self._mode)
