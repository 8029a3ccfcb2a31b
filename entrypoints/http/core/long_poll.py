"""Holding a request until there is something to say."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from oncegate.entrypoints.http.core.context import RequestContext

T = TypeVar("T")

SOONEST, LATEST = 0.02, 1.0


async def long_poll(
    context: RequestContext,
    seconds: float,
    look: Callable[[], Awaitable[T]],
    enough: Callable[[T], bool],
    pause: float = SOONEST,
) -> T:
    """What *look* finds, once that is *enough*, the time is up or the caller has gone.

    A server that is stopping holds nothing.
    *look* must check the credential again each time: it may have been ended meanwhile.
    """
    if not seconds:
        return await look()
    loop, changed = asyncio.get_running_loop(), asyncio.Event()

    def wake() -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(changed.set)

    async def watch_caller() -> None:
        while (await context.request.receive())["type"] != "http.disconnect":
            pass
        changed.set()

    deadline = loop.time() + seconds
    unsubscribe, gone = context.runtime.store.subscribe(wake), loop.create_task(watch_caller())
    try:
        while not enough(found := await look()) and (left := deadline - loop.time()) > 0:
            if context.runtime.stopping:
                break
            # However busy the store is, a held request looks no more often than this.
            await asyncio.sleep(min(pause, left))
            with suppress(TimeoutError):
                async with asyncio.timeout_at(min(deadline, loop.time() + LATEST)):
                    await changed.wait()
            changed.clear()
            if gone.done():
                break
        return found
    finally:
        unsubscribe()
        gone.cancel()
