"""Whether the process lives, and whether it can serve."""

from starlette.responses import Response

from oncegate.entrypoints.http.core.answers import answer
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.routes import OPEN, Routes
from oncegate.ports.limiter import Quota

routes = Routes()


@routes.get("/healthz", OPEN, answers={200: None})
async def health(context: RequestContext, caller: None) -> Response:
    """Answer as long as the process lives."""
    return answer(None)


@routes.get("/readyz", OPEN, answers={200: None})
async def readiness(context: RequestContext, caller: None) -> Response:
    """Answer 200 if the store takes writes, the rate limiter counts and this process's worker,
    if it has one, can run jobs. Answer 503 if not.
    """
    runtime = context.runtime
    await runtime.store.peek(lambda tx: tx.peppers.known())
    await runtime.store.require_writable()
    await runtime.limiter.hit_async(Quota("readiness", 2**31, 60))
    runtime.stuck_functions.require_room()
    return answer(None)
