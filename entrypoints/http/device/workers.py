"""The worker protocol, for devices of the kind `worker`."""

from functools import partial
from typing import TypeVar

import msgspec
from starlette.responses import Response

from oncegate.domain.access.authorization import Action, permit
from oncegate.domain.access.principals import DevicePrincipal
from oncegate.domain.errors import Invalid
from oncegate.domain.queue.turns import Turns
from oncegate.domain.values import replace
from oncegate.entrypoints.http.core.answers import answer_value
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.long_poll import long_poll
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.entrypoints.http.device.door import DEVICE
from oncegate.ports import topics, worker_protocol
from oncegate.ports.limiter import Quota
from oncegate.ports.worker_protocol import (
    Announcement,
    CheckInAnswer,
    CheckInRequest,
    News,
    Profile,
    WatchRequest,
)
from oncegate.usecases.jobs import boots
from oncegate.usecases.workers import enrolled
from oncegate.usecases.workers.attempts import Enrolled

T = TypeVar("T")
R = TypeVar("R", CheckInRequest, WatchRequest)

BODY_SECONDS = 60
SMALL = 16 * 1024
"""A larger check-in is parsed off the event loop."""
STARTS_A_MINUTE = 30

routes = Routes()


@routes.post(worker_protocol.CHECK_IN_PATH, DEVICE, messages=(CheckInRequest, CheckInAnswer))
async def check_in(context: RequestContext, caller: DevicePrincipal) -> Response:
    """Report on a worker's attempts, and claim for its free slots.

    It is safe to repeat. A report that has no entry in `acks` must be sent again.
    """
    runtime, workers = context.runtime, context.runtime.enrolled_workers
    write, policy = runtime.store.write_async, runtime.policy
    with workers.request(caller.device_id):
        body = await read_body(context, caller, worker_protocol.MAX_CHECK_IN)
        if len(body) > SMALL:
            request = await runtime.upload_threads.run_for(caller.tenant, _parse_check_in, body)
        else:
            request = _parse_check_in(body)
        turns = workers.turns.get(caller.device_id, Turns())
        done = await write(enrolled.check_in, caller, policy, request, turns)
        workers.turns[caller.device_id], answer = done.turns, done.answer
        if done.deferred:
            ended = await write(enrolled.report, caller, policy, request.profile, done.deferred)
            keys = {(each.execution_id, each.attempt) for each in ended}
            acks = [
                each for each in answer.reply.acks if (each.execution_id, each.attempt) not in keys
            ]
            answer = replace(answer, reply=replace(answer.reply, acks=(*acks, *ended)))
    return answer_value(answer)


@routes.post(worker_protocol.WATCH_PATH, DEVICE, messages=(WatchRequest, News))
async def watch(context: RequestContext, caller: DevicePrincipal) -> Response:
    """Say that a worker is alive, and wait until it has work to claim or an attempt to cancel."""
    runtime = context.runtime
    with runtime.enrolled_workers.request(caller.device_id):
        request = _parse(WatchRequest, await read_body(context, caller, worker_protocol.MAX_WATCH))
        if request.announcement:
            await _announce(context, caller, request.profile, request.announcement)
        labels = caller.labels if request.key else ()
        news = await long_poll(
            context,
            caller,
            request.wait,
            partial(runtime.store.read_async, enrolled.news, caller, request),
            about=[topics.cancellation(caller.actor)],
            work=[topics.label(caller.tenant, each) for each in labels],
            # Work that needs a worker's own name is announced under that name too.
            abilities=(caller.grant, caller.labels - {caller.name}, request.profile.users),
        )
    return answer_value(news or News(cancelled=request.cancelled))


async def _announce(
    context: RequestContext, caller: DevicePrincipal, profile: Profile, said: Announcement
) -> None:
    runtime, store = context.runtime, context.runtime.store
    if said.boot_id is not None:
        runtime.local_limiter.hit(Quota(f"worker-start:{caller.device_id}", STARTS_A_MINUTE, 60))
        claimant = Enrolled(caller, profile).claimant
        fire = partial(boots.fire, store, claimant, said.boot_id, caller.grant)
        await runtime.upload_threads.run_for(caller.tenant, fire)
    elif await store.peek(enrolled.is_announced, caller, profile, said):
        return
    await store.write_async(enrolled.announce, caller, profile, said)


async def read_body(context: RequestContext, caller: DevicePrincipal, limit: int) -> bytes:
    permit(caller, Action.WORK_AS_WORKER)
    context.require_media_type("application/json")
    return b"".join([chunk async for chunk in context.stream(limit, BODY_SECONDS)])


def _parse_check_in(body: bytes) -> CheckInRequest:
    return enrolled.checked(_parse(CheckInRequest, body))


def _parse(kind: type[R], body: bytes) -> R:
    request = decode(kind, body)
    enrolled.require_known(request.profile)
    return request


def decode(kind: type[T], body: bytes) -> T:
    try:
        return msgspec.json.decode(body, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Invalid(
            f"The body is not a message of the worker protocol: {error!s:.200}."
        ) from None
