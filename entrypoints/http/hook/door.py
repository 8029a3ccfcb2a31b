"""The hook door: the sender's proof, the hook's rate limit, and the count of its refusals."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from oncegate.domain.access.principals import HookPrincipal
from oncegate.domain.errors import InvalidCredentials, RateLimited, Unavailable
from oncegate.domain.hooks.hook_bodies import MAX_BODY
from oncegate.domain.hooks.providers import PROVIDERS
from oncegate.domain.hooks.providers.base import Post
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.hook.bodies import Body, BodyBudget
from oncegate.entrypoints.runtime import Runtime
from oncegate.ports.limiter import Quota
from oncegate.ports.store import Store
from oncegate.usecases.hooks import hook_proofs
from oncegate.usecases.hooks.hook_deliveries import SMALL_BODY
from oncegate.usecases.hooks.hook_proofs import HookKeys, Refusals, count_refusals

WRITE_EVERY = 1.0

BODY_SECONDS = 30


class RefusalCounter:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._unwritten: defaultdict[str, Refusals] = defaultdict(Refusals)
        self._next_write = 0.0
        self._timer: asyncio.TimerHandle | None = None

    def wrong_proof(self, hook_id: str) -> None:
        self._unwritten[hook_id].wrong_proofs += 1
        self._write_soon()

    def busy(self, hook_id: str) -> None:
        self._unwritten[hook_id].busy_answers += 1
        self._write_soon()

    def _write_soon(self) -> None:
        if (wait := self._next_write - time.monotonic()) <= 0:
            self._write()
        elif self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(wait, self._write)

    def _write(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        counts, self._unwritten = self._unwritten, defaultdict(Refusals)
        self._timer, self._next_write = None, time.monotonic() + WRITE_EVERY
        self._store.write_later(count_refusals, counts)


@dataclass(frozen=True, slots=True)
class Sender:
    """A proven sender and its body, which the handler must release."""

    caller: HookPrincipal
    body: Body


@dataclass(frozen=True, slots=True)
class _Shared:
    """What the requests to one gate share."""

    budget: BodyBudget
    refusals: RefusalCounter


_shared: WeakKeyDictionary[Runtime, _Shared] = WeakKeyDictionary()


def _shared_by(runtime: Runtime) -> _Shared:
    if runtime not in _shared:
        _shared[runtime] = _Shared(BodyBudget(), RefusalCounter(runtime.store))
    return _shared[runtime]


@contextmanager
def counting_refusals(runtime: Runtime, hook_id: str) -> Iterator[None]:
    try:
        yield
    except InvalidCredentials:
        _shared_by(runtime).refusals.wrong_proof(hook_id)
        raise
    except (RateLimited, Unavailable):
        _shared_by(runtime).refusals.busy(hook_id)
        raise


async def admit(context: RequestContext) -> Sender:
    context.require_tls()
    runtime = context.runtime
    keys = await runtime.store.peek(hook_proofs.find_keys, context.path("id"))
    if keys is None:
        raise InvalidCredentials
    context.ids["hook"] = keys.hook.name
    body = Body(_shared_by(runtime).budget)
    try:
        with counting_refusals(runtime, keys.hook.id):
            caller = await _prove(context, keys, body)
            context.tenant = caller.tenant
            # Only proven requests count, or a stranger could use up the sender's limit.
            quota = Quota(f"hook:{caller.hook_id}", runtime.settings.hook_limit, 60)
            await runtime.limiter.hit_async(quota)
    except BaseException:
        body.release()
        raise
    return Sender(caller, body)


async def _prove(context: RequestContext, keys: HookKeys, body: Body) -> HookPrincipal:
    headers, origin = context.request.scope["headers"], context.origin
    needs_body = keys.secrets and PROVIDERS[keys.hook.provider].signs_body
    if not (needs_body or keys.prove(Post(headers), origin)):
        raise InvalidCredentials
    async for chunk in context.stream(MAX_BODY, BODY_SECONDS):
        body.append(chunk)
    post = Post(headers, body.complete())
    if len(post.body) <= SMALL_BODY:
        caller = keys.prove(post, origin)
    else:
        share = "unproven", keys.hook.id  # Strangers do not use up the proven sender's share.
        caller = await context.runtime.hook_threads.run_for(share, keys.prove, post, origin)
    if caller is None:
        raise InvalidCredentials
    return caller
