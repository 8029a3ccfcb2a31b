"""The three doors, in front of a host's own routes."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import wraps
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from oncegate.domain.access.authorization import Action, permit
from oncegate.domain.access.host_replies import MAX_REQUEST
from oncegate.domain.access.principals import (
    AdminPrincipal,
    DevicePrincipal,
    ServicePrincipal,
    require_tenant,
)
from oncegate.domain.errors import Misconfigured
from oncegate.domain.text import suggestion
from oncegate.entrypoints.http.admin import cookies, door
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.device.door import admit_device
from oncegate.entrypoints.http.host import frameworks
from oncegate.entrypoints.http.host.frameworks import Answered, Handler
from oncegate.entrypoints.http.service.door import admit_service
from oncegate.entrypoints.runtime import Runtime
from oncegate.entrypoints.views import principals
from oncegate.usecases.access import authentication

Caller = ServicePrincipal | AdminPrincipal | DevicePrincipal
Admit = Callable[[RequestContext, Request], Awaitable[Caller]]

GUARDED = "__oncegate_guarded__"


@dataclass(slots=True)
class Admission:
    context: RequestContext
    caller: Caller
    request: Request
    draft: Response | None
    """FastAPI's `response` parameter, where a status and headers may be set."""
    over: bool = False

    def is_of(self, request: Request | None) -> bool:
        """Whether this admits *request*, and not an outer request whose handler has sent it."""
        return request is None or request.scope is self.request.scope


class Guards:
    """The guards of one gate."""

    def __init__(self, runtime: Callable[[], Runtime]) -> None:
        self._runtime = runtime
        # Not in `request.state`: any middleware can write there, and a handler may take no request.
        self._admission: ContextVar[Admission | None] = ContextVar("admission", default=None)
        self.scopes: set[str] = set()
        """Every scope that one of these guards requires."""

    @property
    def admission(self) -> Admission | None:
        """The current request's admission. An ended one is ignored: servers reuse contexts."""
        admission = self._admission.get()
        return None if admission is None or admission.over else admission

    def token(self, scopes: Sequence[object], any_tenant: bool) -> Admit:
        if not isinstance(any_tenant, bool):  # The text "false" would admit every tenant.
            raise Misconfigured("any_tenant must be True or False.")
        known = self._runtime().policy.scopes
        for scope in scopes:
            if not isinstance(scope, str):
                raise Misconfigured("Each scope is an argument of its own, such as 'orders:write'.")
            if scope not in known:
                raise Misconfigured(
                    f"The scope {scope!r} is neither built in nor in the setting 'scopes'"
                    f"{suggestion(scope, known)}"
                )
        needed = [str(scope) for scope in scopes]
        self.scopes.update(needed)

        async def admit(context: RequestContext, request: Request) -> ServicePrincipal:
            runtime, caller = context.runtime, await admit_service(context)
            tenant = None if any_tenant else runtime.local_caller.tenant
            # A router's guard and its route's count as one request.
            counted = (outer := self.admission) is not None and outer.is_of(request)
            await authentication.admit_to_host_route(
                runtime.limiter, runtime.policy, caller, tenant, needed, counted=counted
            )
            return caller

        return admit

    async def enter(self, admit: Admit, request: Request, draft: Response | None) -> Admission:
        """Admit the request, or raise `Answered` with the refusal."""
        context = RequestContext(self._runtime(), request.scope, request.receive)
        try:
            await context.runtime.prepare()
            caller = await admit(context, request)
        except HTTPException:  # It comes from the host's own limit on the body.
            raise
        except Exception as error:
            raise Answered(request, frameworks.refuse(context, error)) from None
        request.state.principal = _shown(caller)
        return Admission(context, caller, request, draft)

    @contextmanager
    def inside(self, admission: Admission) -> Iterator[None]:
        outer = self._admission.get()
        self._admission.set(admission)
        try:
            yield
        finally:
            admission.over = True
            self._admission.set(outer)

    def protect(self, admit: Admit, handler: Handler) -> Handler:
        frameworks.require_handler(handler)
        frameworks.require_unrouted(handler)

        @wraps(handler)
        async def guarded(*args: Any, **kwargs: Any) -> Any:
            given = *args, *kwargs.values()
            if (request := frameworks.argument(Request, given)) is None:
                raise Misconfigured(
                    f"{handler.__name__} is given no HTTP request to guard; "
                    "under FastAPI, use gate.depends."
                )
            try:
                admission = await self.enter(admit, request, frameworks.argument(Response, given))
            except Answered as refused:
                return refused.response
            with self.inside(admission):
                return await frameworks.run(handler, args, kwargs)

        setattr(guarded, GUARDED, True)
        return guarded


async def admin(context: RequestContext, request: Request) -> AdminPrincipal:
    caller = await door.admit_admin(context)
    require_tenant(caller, context.runtime.local_caller.tenant)
    if request.method not in door.READS:
        sent = context.headers(b"x-csrf-token")
        if not sent and frameworks.media_type(request) == frameworks.FORM:
            await frameworks.read_body(request, MAX_REQUEST)
            sent = [str(value) for value in (await request.form()).getlist("csrf_token")]
        door.require_csrf(context, sent, cookies.session(context))
    permit(caller, Action.USE_HOST_ROUTES)
    return caller


async def device(context: RequestContext, request: Request) -> DevicePrincipal:
    caller = await admit_device(context)
    require_tenant(caller, context.runtime.local_caller.tenant)
    return caller


def _shown(caller: Caller) -> object:
    tenant = caller.tenant
    match caller:
        case ServicePrincipal():
            return principals.ServicePrincipal(
                tenant=tenant,
                account=caller.account,
                key_id=caller.key_id,
                scopes=caller.scopes,
                metadata=dict(caller.metadata),
            )
        case AdminPrincipal():
            can = frozenset(map(str, caller.permissions))
            return principals.AdminPrincipal(
                tenant=tenant, username=caller.username, permissions=can
            )
        case DevicePrincipal():
            return principals.DevicePrincipal(
                tenant=tenant,
                device_id=caller.device_id,
                name=caller.name,
                username=caller.username,
            )
