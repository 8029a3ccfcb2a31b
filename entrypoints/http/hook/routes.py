"""Taking a delivery. What only a delivery needs is imported when the first one comes."""

from functools import partial
from typing import TYPE_CHECKING

from starlette.responses import PlainTextResponse, Response

from oncegate.domain.errors import OncegateError, RateLimited, Unavailable
from oncegate.entrypoints.http.core.answers import answer, refusal
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.routes import Door, Routes
from oncegate.entrypoints.views.hooks import HookResult

if TYPE_CHECKING:
    from oncegate.entrypoints.http.hook.door import Sender

routes = Routes()


async def _admit(context: RequestContext) -> "Sender":
    from oncegate.entrypoints.http.hook.door import admit

    return await admit(context)


def _refuse(context: RequestContext, error: OncegateError) -> Response:
    """Answer a rate limit with 503, because senders such as Alertmanager do not retry a 429."""
    if not isinstance(error, RateLimited):
        return refusal(error)
    response = refusal(Unavailable())
    response.headers["Retry-After"] = str(error.retry_after)
    return response


HOOK = Door("hook", _admit, refuse=_refuse)


@routes.post("/hooks/{id}", HOOK, answers={200: HookResult})
async def deliver(context: RequestContext, sender: "Sender") -> Response:
    """Take a delivery from a hook's sender, and start the jobs that subscribe to it.

    Every proven delivery answers 200, whatever comes of it. Slack gets plain text.
    """
    from oncegate.domain.hooks.providers.base import Post
    from oncegate.entrypoints.http.hook.door import counting_refusals
    from oncegate.usecases.hooks import hook_deliveries

    runtime, caller = context.runtime, sender.caller
    post = Post(context.request.scope["headers"], sender.body.data)
    off_loop = partial(runtime.hook_threads.run_for, caller.hook_id)
    try:
        with counting_refusals(runtime, caller.hook_id):
            received = await hook_deliveries.receive(
                runtime.store, runtime.patterns, off_loop, caller, runtime.policy, post
            )
    finally:
        sender.body.release()
    context.ids["outcome"] = received.delivery.outcome
    if received.delivery.is_partial:
        raise RateLimited(1)  # The sender's retry then starts the remaining alerts.
    if received.reply is not None:
        return PlainTextResponse(received.reply)
    return answer(HookResult.of(received.delivery))
