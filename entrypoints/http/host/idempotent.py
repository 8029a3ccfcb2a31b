"""`gate.idempotent()`: one run of a host's handler for each key."""

import asyncio
import hashlib
import inspect
import secrets
import threading
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any, Self

import anyio
from python_multipart.multipart import parse_options_header
from starlette.datastructures import FormData
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from oncegate.domain.access.host_replies import (
    MAX_REQUEST,
    RequestFingerprint,
    StoredResponse,
    json_content,
)
from oncegate.domain.errors import Misconfigured
from oncegate.entrypoints.http.core.context import too_large
from oncegate.entrypoints.http.core.inputs import required_key
from oncegate.entrypoints.http.host import frameworks, internals
from oncegate.entrypoints.http.host.frameworks import Answered, Handler
from oncegate.entrypoints.http.host.guards import GUARDED, Admission, Guards
from oncegate.entrypoints.http.host.rendering import Renderer
from oncegate.entrypoints.runtime import Runtime
from oncegate.usecases.access import host_replies
from oncegate.usecases.access.host_replies import KeyLease

RENEW = 0.25
"""The share of a lease after which it is renewed."""

WRAPPED = "__oncegate_wrapped__"
"""Marks the undecorated function, so that a route which still calls it can be refused."""
_ONCE = "__oncegate_once__"
_QUICK = 8 * 1024
"""Bytes of JSON that may be parsed on the event loop."""


class Heartbeat:
    """Renews running handlers' leases from a thread, because a handler may block its event loop."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self._leases: set[KeyLease] = set()
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None

    @contextmanager
    def keeping(self, lease: KeyLease) -> Iterator[None]:
        with self._changed:
            if self._thread is None or not self._thread.is_alive():  # as after a fork
                self._leases.clear()
                self._thread = threading.Thread(
                    target=self._beat, name="oncegate-heartbeat", daemon=True
                )
                self._thread.start()
            self._leases.add(lease)
        try:
            yield
        finally:
            with self._changed:
                self._leases.discard(lease)
                if not self._leases:
                    self._changed.notify()

    def _beat(self) -> None:
        runtime = self.runtime
        while leases := self._due(runtime.policy.lease.total_seconds() * RENEW):
            try:
                runtime.store.write(host_replies.renew, runtime.policy, leases)
            except Exception as error:
                runtime.log.failure("heartbeat", error)

    def _due(self, seconds: float) -> list[KeyLease]:
        with self._changed:
            if self._changed.wait_for(lambda: not self._leases, seconds):
                self._thread = None
            return list(self._leases)


@dataclass(frozen=True, slots=True)
class Repeats:
    """When a handler may run again for a key that has been used."""

    rerun_unknown: bool
    forget: frozenset[int]
    """The statuses by which the handler says that it has done nothing."""

    @classmethod
    def of(cls, rerun_unknown: bool, forget: object) -> Self:
        statuses: list[Any] = list(forget) if isinstance(forget, Iterable) else [None]
        if not all(status in range(400, 600) for status in statuses):
            raise Misconfigured("forget takes statuses from 400 to 599, as in forget=(503,).")
        return cls(rerun_unknown, frozenset(statuses))


class Idempotency:
    """Makes the handlers of one gate's host run once for each key."""

    def __init__(self, guards: Guards) -> None:
        self._guards = guards
        self._heartbeat: Heartbeat | None = None
        self._unstoppable: set[asyncio.Task[Any]] = set()

    def protect(self, repeats: Repeats, handler: Handler) -> Handler:
        frameworks.require_handler(handler)
        name, threaded = handler.__name__, not inspect.iscoroutinefunction(handler)
        if hasattr(handler, GUARDED):
            raise Misconfigured(f"On {name}, the guard must be above @gate.idempotent().")
        if hasattr(handler, _ONCE):
            raise Misconfigured(f"{name} is already idempotent.")
        renderer = Renderer(threaded)

        async def perform(admission: Admission, args: Any, kwargs: Any) -> Any:
            result = await frameworks.run(handler, args, kwargs)
            return await renderer.render(result, admission.request, admission.draft)

        @wraps(handler)
        async def once(*args: Any, **kwargs: Any) -> Any:
            admission = self._guards.admission
            request = frameworks.argument(Request, (*args, *kwargs.values()))
            if admission is None or not admission.is_of(request):
                raise Misconfigured(
                    f"{name} is idempotent, so it needs a guard of the same gate to say whose "
                    "key it is given."
                )
            serving = self._serve(admission, repeats, partial(perform, admission, args, kwargs))
            if not threaded:
                return await serving
            # Cancelling cannot stop a thread, so keep renewing its lease and store its response.
            task = asyncio.create_task(serving)
            self._unstoppable.add(task)
            task.add_done_callback(self._unstoppable.discard)
            with anyio.CancelScope(shield=True):
                return await asyncio.shield(task)

        setattr(once, _ONCE, True)
        handler.__dict__[WRAPPED] = name
        once.__dict__.pop(WRAPPED, None)
        return once

    async def _serve(
        self, admission: Admission, repeats: Repeats, perform: Callable[[], Awaitable[Any]]
    ) -> Any:
        runtime = admission.context.runtime
        try:
            asked = await _fingerprint(admission), secrets.token_hex(16), repeats.rerun_unknown
            lease = await runtime.store.write_async(
                host_replies.begin, admission.caller, runtime.keyring, runtime.policy, *asked
            )
        except HTTPException:  # It comes from the host's own limit on the body.
            raise
        except Exception as error:
            return frameworks.refuse(admission.context, error)
        if isinstance(lease, StoredResponse):
            replay = Response(lease.body, lease.status)
            replay.raw_headers = [*lease.headers, (b"idempotent-replayed", b"true")]
            return replay
        if self._heartbeat is None or self._heartbeat.runtime is not runtime:
            self._heartbeat = Heartbeat(runtime)
        with self._heartbeat.keeping(lease):
            try:
                response, raised = await _answer(admission.request, perform)
            except BaseException:
                await _settle(runtime, host_replies.fail, runtime.policy, lease)
                raise
            if isinstance(response, Response) and response.status_code in repeats.forget:
                await _settle(runtime, host_replies.forget, lease)
            elif _is_accident(raised, response):
                await _settle(runtime, host_replies.fail, runtime.policy, lease)
            else:
                answer = _whole(response)
                await _settle(
                    runtime, host_replies.finish, runtime.keyring, runtime.policy, lease, answer
                )
        if raised is not None:
            raise Answered(admission.request, response) from raised
        return response


async def _fingerprint(admission: Admission) -> RequestFingerprint:
    request, key = admission.request, required_key(admission.context)
    body = await frameworks.read_body(request, MAX_REQUEST)
    media_type = frameworks.media_type(request)
    path, query = request.scope["path"], request.query_params.multi_items()
    asked = admission.caller, request.method, path, key, query
    content: object = body
    if body is None:
        content = await _fields(await request.form())
    elif media_type.endswith(("/json", "+json")):
        is_large = len(body) > _QUICK
        content = await asyncio.to_thread(json_content, body) if is_large else json_content(body)
    elif media_type == frameworks.MULTIPART:  # A client draws a new boundary for each try.
        boundary = parse_options_header(request.headers["content-type"])[1].get(b"boundary", b"")
        content = body.split(b"--" + boundary)
    return RequestFingerprint.of(*asked, content)


async def _fields(form: FormData) -> list[object]:
    """Digest a form field by field, because FastAPI has parsed it and discarded its bytes."""
    fields: list[object] = []
    left = MAX_REQUEST
    for name, value in form.multi_items():
        if isinstance(value, str):
            data, file = value.encode(errors="backslashreplace"), None
        else:
            await value.seek(0)
            data, file = await value.read(left + 1), (value.filename, value.content_type)
            await value.seek(0)
        if (left := left - len(data)) < 0:
            raise too_large(MAX_REQUEST)
        fields.append((name, file, hashlib.sha256(data).digest()))
    return fields


async def _answer(
    request: Request, perform: Callable[[], Awaitable[Any]]
) -> tuple[Any, Exception | None]:
    """The response, and the exception that the application has turned into it, if any."""
    try:
        return await perform(), None
    except Exception as error:
        by_class, by_status = internals.exception_handlers(request)
        handler = by_status.get(error.status_code) if isinstance(error, HTTPException) else None
        for kind in type(error).__mro__:
            handler = handler or by_class.get(kind)
        if handler is None:
            raise
        return await frameworks.run(handler, (request, error), {}), error


def _is_accident(raised: Exception | None, response: object) -> bool:
    """An exception that a handler turns into a 5xx is a failure, not an answer to replay."""
    if raised is None or isinstance(raised, HTTPException):
        return False
    return not isinstance(response, Response) or response.status_code >= 500


def _whole(response: object) -> StoredResponse | None:
    """Copy the response for storing. Return None for a stream or a file, which has no body yet."""
    if not isinstance(response, Response) or not hasattr(response, "body"):
        return None
    return StoredResponse(response.status_code, tuple(response.raw_headers), bytes(response.body))


async def _settle(runtime: Runtime, body: Callable[..., None], *args: Any) -> None:
    """Record how the handler ended. A failure is only logged, and the lease then expires."""
    try:
        with anyio.CancelScope(shield=True):
            await asyncio.shield(runtime.store.write_async(body, *args))
    except Exception as error:
        runtime.log.failure("reply", error)
