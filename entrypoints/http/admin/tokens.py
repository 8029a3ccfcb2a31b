"""Service tokens, for the admins who hold the permissions."""

from pydantic import Field
from starlette.responses import Response

from oncegate.domain.access import Permission
from oncegate.domain.durations import optional_duration
from oncegate.domain.principals import AdminPrincipal
from oncegate.domain.text import member
from oncegate.domain.tokens import Limits, TokenStatus
from oncegate.entrypoints.http.admin_door import API, api
from oncegate.entrypoints.http.answers import answer
from oncegate.entrypoints.http.call import Call
from oncegate.entrypoints.http.inputs import Body, PageQuery
from oncegate.entrypoints.http.routes import Routes
from oncegate.entrypoints.views import IssuedToken, Page, Token
from oncegate.usecases import tokens

TOKENS = API + "/tokens"

routes = Routes()


class TokenQuery(PageQuery):
    name: str | None = None
    """Any part of a service account's name."""
    status: str | None = None


class TokenBody(Body):
    name: str
    """The service account."""
    scopes: list[str]
    jobs: list[str] = Field(default_factory=list)
    groups: list[str] = Field(default_factory=list)
    expires: str | None = None
    """A duration. The default is `90d`."""
    allow_ips: list[str] = Field(default_factory=list)
    read_limit: int | None = None
    trigger_limit: int | None = None
    host_limit: int | None = None


class RotationBody(Body):
    overlap: str | None = None
    """A duration for which the old token still works."""
    expires: str | None = None
    """A duration. The default is the old token's length of life."""


@routes.get(TOKENS, api(Permission.TOKENS_READ), query=TokenQuery, answers={200: Page[Token]})
async def list_tokens(call: Call, caller: AdminPrincipal) -> Response:
    """List tokens, newest first."""
    core, query = call.core, call.query(TokenQuery)
    status = member(query.status, TokenStatus, "status") if query.status else None
    page = await core.store.read_async(tokens.page, caller, query.name, status, query.paging)
    return answer(Page[Token].of(page.map(lambda token: Token.of(token, core.now()))))


@routes.post(TOKENS, api(Permission.TOKENS_CREATE), body=TokenBody, answers={201: IssuedToken})
async def create_token(call: Call, caller: AdminPrincipal) -> Response:
    """Issue a token. Only this answer holds its text."""
    core, body = call.core, await call.json(TokenBody)
    limits = Limits(body.read_limit, body.trigger_limit, body.host_limit)
    wishes = tokens.Wishes(
        body.scopes, body.jobs, body.groups, body.allow_ips, optional_duration(body.expires), limits
    )
    issued = await core.store.write_async(
        tokens.create, caller, core.keyring, core.policy, body.name, wishes
    )
    call.ids["key"] = issued.token.key_id
    return answer(IssuedToken.issued(issued), 201)


@routes.post(TOKENS + "/{keyId}/revoke", api(Permission.TOKENS_REVOKE), answers={200: Token})
async def revoke_token(call: Call, caller: AdminPrincipal) -> Response:
    """End a token for good, and with it a predecessor that is still in its overlap."""
    token = await call.core.store.write_async(tokens.revoke, caller, call.path("keyId"))
    call.ids["key"] = token.key_id
    return answer(Token.of(token, call.core.now()))


@routes.post(
    TOKENS + "/{keyId}/rotate",
    api(Permission.TOKENS_ROTATE),
    body=RotationBody,
    answers={201: IssuedToken},
)
async def rotate_token(call: Call, caller: AdminPrincipal) -> Response:
    """Issue a successor on the same terms. The old token ends at once, or after `overlap`."""
    core, body = call.core, await call.json(RotationBody)
    overlap, lifetime = optional_duration(body.overlap), optional_duration(body.expires)
    issued = await core.store.write_async(
        tokens.rotate, caller, core.keyring, call.path("keyId"), overlap, lifetime
    )
    call.ids["key"] = issued.token.key_id
    return answer(IssuedToken.issued(issued), 201)
