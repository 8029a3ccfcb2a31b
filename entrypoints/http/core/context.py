"""One request: who sent it, over what, and its parts, each read within a limit."""

import asyncio
import os
import random
import time
from collections.abc import AsyncIterator
from functools import cache
from typing import TypeVar, cast
from urllib.parse import quote, urlsplit

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json
from starlette.requests import Request
from starlette.types import Message, Receive, Scope

from oncegate.domain.access.principals import Origin
from oncegate.domain.errors import Invalid, TlsRequired, TooLarge, TooSlow, WrongMediaType
from oncegate.domain.messages import message
from oncegate.domain.runs.results import MAX_DEPTH, is_too_deep
from oncegate.entrypoints.http.core.forwarding import locate
from oncegate.entrypoints.runtime import Runtime

M = TypeVar("M", bound=BaseModel)

MAX_JSON = 64 * 1024
BODY_SECONDS = 10
ARRIVED = "oncegate.arrived"
"""The gate's own server sets this key of the scope once the whole request has arrived."""

# A request's id is no secret, and asking the system for one would hand the GIL to another thread.
_request_ids = random.Random()  # noqa: S311
os.register_at_fork(after_in_child=_request_ids.seed)


class RequestContext:
    def __init__(self, runtime: Runtime, scope: Scope, receive: Receive) -> None:
        self.runtime = runtime
        self.request = Request(scope, receive)
        self.ids: dict[str, object] = {}
        """The ids for this request's log line. They come from the store, never from the caller."""
        self.tenant: str | None = None
        """The tenant whose metrics count this request, once its credential is accepted."""
        source, self.secure, self.remote = locate(scope, runtime.settings.trusted_proxies)
        self.origin = Origin(source, _request_ids.randbytes(8).hex())

    @property
    def root(self) -> str:
        """The path at which the gate is mounted, ready to go in front of a link."""
        # A proxy may strip a prefix without saying so. Then only `public_url` shows the prefix.
        if (public := self.runtime.settings.public_url) and (prefix := urlsplit(public).path):
            return quote(prefix, safe="/%")
        return quote(self.request.scope.get("root_path", "").rstrip("/"))

    @property
    def public_url(self) -> str | None:
        """The setting `public_url`, with the mount point added if the setting has no path."""
        public = self.runtime.settings.public_url
        return public + self.root if public and not urlsplit(public).path else public

    def require_tls(self) -> None:
        if not self.secure and self.remote:
            raise TlsRequired

    def headers(self, *names: bytes) -> list[str]:
        """Every value under these lower-case names. `headers.get` would hide a repeat."""
        sent = self.request.scope["headers"]
        return [value.decode("latin-1") for name, value in sent if name in names]

    def offers_bearer(self) -> bool:
        return any(value[:6].lower() == "bearer" for value in self.headers(b"authorization"))

    def path(self, name: str) -> str:
        return str(self.request.scope["path_params"][name])

    def query(self, model: type[M]) -> M:
        """Parse the query string. An empty field, as a form sends it, counts as absent."""
        if not self.request.scope["query_string"]:
            return cast(M, _defaults(model))
        values = {name: value for name, value in self.request.query_params.items() if value}
        if any("\0" in value for value in values.values()):
            raise Invalid("The query holds a NUL character.")
        return validate(model, values, strict=False)

    async def json(self, model: type[M]) -> M:
        """Parse the JSON body. An empty body counts as an empty object."""
        if not (body := await self.body(MAX_JSON)):
            return validate(model, {}, strict=True)
        self.require_media_type("application/json")
        try:
            value = from_json(body.decode("utf-8-sig"), allow_inf_nan=False)
        except UnicodeDecodeError:
            raise Invalid("The body is not UTF-8 text.") from None
        except ValueError as error:
            raise Invalid(f"The body is not valid JSON: {error}.") from None
        if is_too_deep(value):
            raise Invalid(f"The body is nested more than {MAX_DEPTH} levels deep.")
        return validate(model, value, strict=True)

    def require_media_type(self, wanted: str) -> None:
        sent = self.headers(b"content-type")
        if [value.partition(";")[0].strip().lower() for value in sent] != [wanted]:
            raise WrongMediaType(f"The body must be sent as {wanted}.")

    async def body(self, limit: int) -> bytes:
        framing = self.headers(b"content-length", b"transfer-encoding")
        if framing == ["0"] or (not framing and ARRIVED in self.request.scope):
            return b""
        return b"".join([chunk async for chunk in self.stream(limit, BODY_SECONDS)])

    async def stream(self, limit: int, seconds: float) -> AsyncIterator[bytes]:
        """Yield the body's chunks: at most *limit* bytes in *seconds*, with no long pause."""
        if any(float(n) > limit for n in self.headers(b"content-length") if n.isdecimal()):
            raise too_large(limit)
        deadline, more, size = time.monotonic() + seconds, True, 0
        while more:
            event = await self._receive(min(deadline - time.monotonic(), BODY_SECONDS))
            if event["type"] != "http.request":
                raise Invalid("The body was cut short.")
            chunk, more = event.get("body", b""), event.get("more_body", False)
            if (size := size + len(chunk)) > limit:
                raise too_large(limit)
            yield chunk
        if not size:
            require_bodiless(self.request)

    async def _receive(self, seconds: float) -> Message:
        if ARRIVED in self.request.scope:  # Nothing is left to wait for, so it needs no timer.
            return await self.request.receive()
        try:
            async with asyncio.timeout(seconds):
                return await self.request.receive()
        except TimeoutError:
            raise TooSlow from None


def too_large(limit: int) -> TooLarge:
    return TooLarge(
        message("body_too_large", "The body is larger than %(size)s KiB.", size=limit // 1024)
    )


def below_mount(scope: Scope) -> str:
    """The request's path, as the route table knows it."""
    path, root = scope["path"], scope.get("root_path", "").rstrip("/")
    return str(path[len(root) :] if path.startswith(f"{root}/") else path)


def require_bodiless(request: Request) -> None:
    """Refuse a request whose body was lost. A host's uvicorn drops it if an upgrade is offered."""
    sent = dict(request.scope["headers"])
    chunks_lost = b"transfer-encoding" in sent and b"upgrade" in sent
    if chunks_lost or sent.get(b"content-length", b"").strip(b"0 "):
        raise Invalid("The body did not arrive; send the request without an Upgrade header.")


def validate(model: type[M], value: object, *, strict: bool) -> M:
    try:
        return model.model_validate(value, strict=strict)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        if not first["loc"]:
            raise Invalid("The body must be a JSON object.") from None
        cause = first["msg"].removeprefix("Value error, ").rstrip(".")
        if first["type"] == "extra_forbidden" and len(first["loc"]) == 1:
            known = ", ".join(each.alias or name for name, each in model.model_fields.items())
            cause = f"this route takes {f'only {known}' if known else 'no field'}"
        raise Invalid(f"The field {str(first['loc'][0])[:64]!r} is wrong: {cause}.") from None


@cache
def _defaults(model: type[BaseModel]) -> BaseModel:
    return validate(model, {}, strict=False)
