"""Taking a delivery."""

from functools import partial

from starlette.responses import PlainTextResponse, Response

from oncegate.domain.errors import RateLimited
from oncegate.domain.providers.base import Post
from oncegate.entrypoints.http.core.answers import answer
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.entrypoints.http.hook.door import HOOK, Sender, counting_refusals
from oncegate.entrypoints.views.hooks import HookResult
from oncegate.usecases import hook_deliveries

routes = Routes()


@routes.post("/hooks/{id}", HOOK, answers={200: HookResult})
async def deliver(context: RequestContext, sender: Sender) -> Response:
    """Take a delivery from a hook's sender, and start the jobs that subscribe to it.

    Every proven delivery answers 200, whatever comes of it. Slack gets plain text.
    """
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
        raise RateLimited(1)  # The sender repeats it, which starts the next of its alerts.
    if received.reply is not None:
        return PlainTextResponse(received.reply)
    return answer(HookResult.of(received.delivery))
