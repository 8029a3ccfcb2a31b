"""`gate.aio`: the blocking methods as awaitables. Each runs the blocking one, on a thread."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Coroutine
from contextlib import aclosing
from functools import partial, wraps
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from oncegate.domain.output import Excerpt
from oncegate.entrypoints.arguments import explains_bad_arguments
from oncegate.entrypoints.library.access import Access
from oncegate.entrypoints.library.audit import Audit
from oncegate.entrypoints.library.db import Db
from oncegate.entrypoints.library.devices import Devices
from oncegate.entrypoints.library.executions import Executions
from oncegate.entrypoints.library.gate import Gate
from oncegate.entrypoints.library.hooks import Hooks
from oncegate.entrypoints.library.jobs import Jobs
from oncegate.entrypoints.library.keys import Keys
from oncegate.entrypoints.library.notify import Notify
from oncegate.entrypoints.library.tenants import Tenants
from oncegate.entrypoints.library.tokens import Tokens
from oncegate.entrypoints.library.trusts import Trusts
from oncegate.entrypoints.library.users import Users
from oncegate.entrypoints.library.workers import Pools, Workers
from oncegate.entrypoints.views import ExecutionDetail

B = TypeVar("B")
P = ParamSpec("P")
T = TypeVar("T")


class Async(Generic[B]):
    def __init__(self, blocking: B) -> None:
        self._blocking = blocking


class Twin(Generic[B, P, T]):
    """A method of the blocking object, with its signature and docstring, to be awaited."""

    def __init__(self, method: Callable[Concatenate[B, P], T]) -> None:
        @wraps(method)
        async def twin(part: Async[B], /, *args: P.args, **kwargs: P.kwargs) -> T:
            return await asyncio.to_thread(method, part._blocking, *args, **kwargs)

        self._function: Any = twin

    def __get__(self, part: Async[B], owner: type) -> Callable[P, Coroutine[Any, Any, T]]:
        bound: Callable[P, Coroutine[Any, Any, T]] = self._function.__get__(part, owner)
        return bound


class AsyncJobs(Async[Jobs]):
    apply = Twin(Jobs.apply)
    check = Twin(Jobs.check)
    schema = Twin(Jobs.schema)
    import_crontab = Twin(Jobs.import_crontab)
    list = Twin(Jobs.list)
    show = Twin(Jobs.show)
    enable = Twin(Jobs.enable)
    disable = Twin(Jobs.disable)
    backfill = Twin(Jobs.backfill)
    next = Twin(Jobs.next)


class AsyncWorkers(Async[Workers]):
    list = Twin(Workers.list)


class AsyncPools(Async[Pools]):
    list = Twin(Pools.list)


@explains_bad_arguments
class AsyncExecutions(Async[Executions]):
    """`wait` and `follow` hold a thread only for each look, so any number can be waiting."""

    list = Twin(Executions.list)
    search = Twin(Executions.search)
    show = Twin(Executions.show)
    output = Twin(Executions.output)
    output_bytes = Twin(Executions.output_bytes)
    cancel = Twin(Executions.cancel)
    cancel_waiting = Twin(Executions.cancel_waiting)
    count_waiting = Twin(Executions.count_waiting)
    pending = Twin(Executions.pending)
    approve = Twin(Executions.approve)
    deny = Twin(Executions.deny)
    rerun = Twin(Executions.rerun)

    async def wait(self, execution_id: str, *, timeout: float | None = None) -> ExecutionDetail:
        """`show`, once the execution has ended or *timeout* seconds have passed."""
        blocking = self._blocking
        with await asyncio.to_thread(blocking._waiter, execution_id, timeout) as waiter:
            while not await asyncio.to_thread(blocking._has_ended, execution_id):
                if not await waiter.wait_async():
                    break
        return await self.show(execution_id)

    async def follow(self, execution_id: str) -> AsyncGenerator[str, None]:
        """The output from its start, as it comes, until the execution ends."""
        async with aclosing(self._excerpts(execution_id)) as excerpts:
            async for excerpt in excerpts:
                if excerpt.text:
                    yield excerpt.text

    async def follow_bytes(self, execution_id: str) -> AsyncGenerator[bytes, None]:
        """`follow`, exactly as it was printed."""
        async with aclosing(self._excerpts(execution_id)) as excerpts:
            async for excerpt in excerpts:
                if excerpt.data:
                    yield excerpt.data

    async def _excerpts(self, execution_id: str) -> AsyncGenerator[Excerpt, None]:
        read = partial(self._blocking._excerpt, execution_id)
        with await asyncio.to_thread(self._blocking._waiter, execution_id, output=True) as waiter:
            yield (excerpt := await asyncio.to_thread(read, 0))
            while not excerpt.final:
                await waiter.wait_async()
                yield (excerpt := await asyncio.to_thread(read, excerpt.offset))


class AsyncTokens(Async[Tokens]):
    create = Twin(Tokens.create)
    get = Twin(Tokens.get)
    list = Twin(Tokens.list)
    update = Twin(Tokens.update)
    rotate = Twin(Tokens.rotate)
    revoke = Twin(Tokens.revoke)
    revoke_token = Twin(Tokens.revoke_token)
    revoke_account = Twin(Tokens.revoke_account)


class AsyncTrusts(Async[Trusts]):
    create = Twin(Trusts.create)
    list = Twin(Trusts.list)
    revoke = Twin(Trusts.revoke)


class AsyncUsers(Async[Users]):
    create = Twin(Users.create)
    update = Twin(Users.update)
    list = Twin(Users.list)
    enable = Twin(Users.enable)
    disable = Twin(Users.disable)
    set_password = Twin(Users.set_password)
    reset_second_factor = Twin(Users.reset_second_factor)
    set_permissions = Twin(Users.set_permissions)


class AsyncAccess(Async[Access]):
    who = Twin(Access.who)


class AsyncDevices(Async[Devices]):
    issue = Twin(Devices.issue)
    list = Twin(Devices.list)
    enable = Twin(Devices.enable)
    disable = Twin(Devices.disable)
    revoke = Twin(Devices.revoke)
    unbind = Twin(Devices.unbind)


class AsyncTenants(Async[Tenants]):
    list = Twin(Tenants.list)


class AsyncHooks(Async[Hooks]):
    create = Twin(Hooks.create)
    list = Twin(Hooks.list)
    rotate = Twin(Hooks.rotate)
    revoke = Twin(Hooks.revoke)
    deliveries = Twin(Hooks.deliveries)
    test = Twin(Hooks.test)


class AsyncAudit(Async[Audit]):
    list = Twin(Audit.list)


class AsyncDb(Async[Db]):
    status = Twin(Db.status)
    upgrade = Twin(Db.upgrade)
    downgrade = Twin(Db.downgrade)
    check = Twin(Db.check)
    compact = Twin(Db.compact)
    backup = Twin(Db.backup)
    restore = Twin(Db.restore)
    copy = Twin(Db.copy)


class AsyncKeys(Async[Keys]):
    rotate = Twin(Keys.rotate)


class AsyncNotify(Async[Notify]):
    test = Twin(Notify.test)


class AsyncGate(Async[Gate]):
    trigger = Twin(Gate.trigger)
    prune = Twin(Gate.prune)
    status = Twin(Gate.status)
    close = Twin(Gate.close)

    def __init__(self, gate: Gate) -> None:
        super().__init__(gate)
        self.jobs = AsyncJobs(gate.jobs)
        self.workers = AsyncWorkers(gate.workers)
        self.pools = AsyncPools(gate.pools)
        self.executions = AsyncExecutions(gate.executions)
        self.tokens = AsyncTokens(gate.tokens)
        self.trusts = AsyncTrusts(gate.trusts)
        self.users = AsyncUsers(gate.users)
        self.access = AsyncAccess(gate.access)
        self.devices = AsyncDevices(gate.devices)
        self.hooks = AsyncHooks(gate.hooks)
        self.tenants = AsyncTenants(gate.tenants)
        self.audit = AsyncAudit(gate.audit)
        self.db = AsyncDb(gate.db)
        self.keys = AsyncKeys(gate.keys)
        self.notify = AsyncNotify(gate.notify)
