"""Long polling: holding a request until there is a result for it."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Collection, Hashable, Iterable
from contextlib import ExitStack
from enum import Enum
from typing import TypeVar, assert_never

from oncegate.domain.access.principals import AdminPrincipal, DevicePrincipal, ServicePrincipal
from oncegate.entrypoints.held_requests import Line
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.runtime import Runtime
from oncegate.entrypoints.waiting import SAFETY_LOOK, Waiter
from oncegate.ports import topics
from oncegate.usecases.runs import timers

T = TypeVar("T")
Caller = ServicePrincipal | AdminPrincipal | DevicePrincipal

_TIMERS = Line(topics.TIMERS)
SOON = 0.05
LONG, BEAT = 10, 0.5
"""A wait for work of at least `LONG` seconds is shortened to end on a multiple of `BEAT`. Many
devices then poll again together, and their requests share batches in the store."""


class Missed(Enum):
    WORK = "The claim lost a race. Poll again, because no notification will follow."


async def long_poll(
    context: RequestContext,
    caller: Caller,
    seconds: float,
    look: Callable[[], Awaitable[T | Missed | None]],
    *,
    about: Iterable[str] = (),
    work: Collection[str] = (),
    abilities: Hashable = None,
) -> T | None:
    """Return what *look* finds, or None on a timeout, a disconnect or the server's stop.

    *look* runs again when a commit announces the caller's credential or a topic in *about*. For a
    topic in *work*, it runs again only for the first waiter in that topic's line. Callers
    share a line only if their *abilities* are equal, so that the first can do what any can.
    *look* must authorize the caller each time, since the credential may have ended meanwhile.
    """
    if not seconds:
        return None if isinstance(found := await look(), Missed) else found
    runtime, credentials = context.runtime, _credentials(caller)
    held, lines = runtime.held_requests, runtime.work_lines
    own = [*(Line(topic, abilities) for topic in work), _TIMERS] if work else []
    if work and seconds >= LONG:
        seconds -= (time.monotonic() + seconds) % BEAT
    waiter = Waiter(runtime.store, [*about, *map(topics.credential, credentials)], seconds)
    gone: asyncio.Task[None] | None = None
    saw_no_work = False
    with waiter, ExitStack() as leaving:
        leaving.callback(lambda: lines.leave(waiter, own, saw_no_work=saw_no_work))
        lines.join(waiter, own)
        while (found := await look()) is None or isinstance(found, Missed):
            pause = SOON if found else await _seconds_until_work(runtime, waiter, work)
            saw_no_work = pause == math.inf
            if gone is None:  # Only a request that must sleep takes a place in the budget.
                leaving.enter_context(held.place(waiter, caller.tenant, credentials[0]))
                gone = asyncio.create_task(_wake_on_disconnect(context, waiter))
                leaving.callback(gone.cancel)
            if not work or lines.is_first(waiter, own):
                pause = min(pause, SAFETY_LOOK)
            if held.ended or not await waiter.wait_async(pause):
                return None
            saw_no_work = False
            if held.ended or gone.done():
                return None
        return found


async def _seconds_until_work(runtime: Runtime, waiter: Waiter, work: Collection[str]) -> float:
    """Return the time until the next timer, such as a retry, or infinity if another waiter has it.

    No commit announces that a timer is due, so the first waiter in the process watches for that.
    """
    if not work or not runtime.work_lines.is_first(waiter, [_TIMERS]):
        return math.inf
    due = await runtime.store.peek(timers.seconds_until_due)
    return math.inf if due is None else max(due, SOON)


async def _wake_on_disconnect(context: RequestContext, waiter: Waiter) -> None:
    while (await context.request.receive())["type"] != "http.disconnect":
        pass
    waiter.wake()


def _credentials(caller: Caller) -> list[str]:
    """Name the credentials that this access depends on. The first is charged for the wait."""
    match caller:
        case ServicePrincipal():
            return [caller.key_id]
        case AdminPrincipal():
            return [caller.username, caller.session.hex()]
        case DevicePrincipal():
            return [caller.device_id, *([caller.username] if caller.username else [])]
        case _:
            assert_never(caller)
