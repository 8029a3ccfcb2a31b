"""Lets a proxy ask whether a request's token may reach the service behind it.

Some proxies add the client's own query to the one that they were given. So nothing in the query
can widen access: each further `scope` is one more that is required, and all else is ignored.
"""

from collections.abc import Iterator
from urllib.parse import quote

from pydantic import Field
from starlette.responses import Response

from oncegate.domain.access.principals import ServicePrincipal
from oncegate.domain.errors import Invalid
from oncegate.domain.text import MAX_LABEL
from oncegate.entrypoints.http.core.answers import answer
from oncegate.entrypoints.http.core.context import RequestContext, validate
from oncegate.entrypoints.http.core.inputs import Query
from oncegate.entrypoints.http.core.routes import Door, Routes
from oncegate.entrypoints.http.service.door import admit_service
from oncegate.usecases.access import authentication

IDENTITY = {
    "X-Oncegate-Account": "The service account, as percent-encoded UTF-8.",
    "X-Oncegate-Key-Id": "The token's key id.",
    "X-Oncegate-Scopes": "All of the token's scopes, with spaces between them.",
}

routes = Routes()


class VerifyQuery(Query):
    scope: list[str] = Field(min_length=1)
    """A scope that the token must have. Repeat it to require several."""


async def _admit(context: RequestContext) -> ServicePrincipal:
    runtime, caller = context.runtime, await admit_service(context)
    tenant, scopes = runtime.local_caller.tenant, _required_scopes(context)
    await authentication.admit_to_host_route(
        runtime.limiter, runtime.policy, caller, tenant, scopes
    )
    return caller


def _required_scopes(context: RequestContext) -> Iterator[str]:
    """Parse the scopes lazily, after the tenant check, so that no error reveals them to others."""
    sent = {"scope": context.request.query_params.getlist("scope")}
    for scope in validate(VerifyQuery, sent, strict=True).scope:
        if scope not in context.runtime.policy.scopes:
            raise Invalid(f"The scope {scope[:MAX_LABEL]!r} is not in the setting 'scopes'.")
        yield scope


@routes.get(
    "/api/v1/auth/verify",
    Door("service", _admit),
    query=VerifyQuery,
    answers={200: None},
    headers=IDENTITY,
)
async def verify(context: RequestContext, caller: ServicePrincipal) -> Response:
    """Check a token for a proxy: it must be of the gate's own tenant and have every `scope`."""
    values = quote(caller.account, safe=""), caller.key_id, " ".join(sorted(caller.scopes))
    return answer(None, headers=dict(zip(IDENTITY, values, strict=True)))
