"""Service tokens, for the admins who hold the permissions."""

from pydantic import Field
from starlette.responses import Response

from oncegate.domain import filters
from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import AdminPrincipal
from oncegate.domain.access.tokens import Limits
from oncegate.domain.durations import optional_duration
from oncegate.domain.errors import Conflict
from oncegate.entrypoints.http.admin.door import API, api
from oncegate.entrypoints.http.admin.filtering import filter_of, query_of
from oncegate.entrypoints.http.core.answers import answer
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.inputs import Body, PageQuery
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.entrypoints.views import IssuedToken, Page, Token
from oncegate.usecases.access import tokens

TOKENS = API + "/tokens"

routes = Routes()


TokensQuery = query_of(filters.Tokens, PageQuery)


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


@routes.get(TOKENS, api(Action.READ_TOKENS), query=TokensQuery, answers={200: Page[Token]})
async def list_tokens(context: RequestContext, caller: AdminPrincipal) -> Response:
    """List tokens, newest first."""
    query = context.query(TokensQuery)
    where = filter_of(context, filters.Tokens, query)
    page = await context.runtime.store.read_async(tokens.page, caller, query.paging, where)
    now = context.runtime.now()
    return answer(Page[Token].of(page.map(lambda token: Token.of(token, now))))


@routes.post(
    TOKENS,
    api(Action.CREATE_TOKENS),
    body=TokenBody,
    answers={201: IssuedToken},
    refuses=(Conflict,),
)
async def create_token(context: RequestContext, caller: AdminPrincipal) -> Response:
    """Issue a token. Only this answer holds its text."""
    runtime, body = context.runtime, await context.json(TokenBody)
    limits = Limits(body.read_limit, body.trigger_limit, body.host_limit)
    spec = tokens.TokenSpec(
        body.scopes, body.jobs, body.groups, body.allow_ips, optional_duration(body.expires), limits
    )
    issued = await runtime.store.write_async(
        tokens.create, caller, runtime.keyring, runtime.policy, body.name, spec
    )
    context.ids["key"] = issued.token.key_id
    return answer(IssuedToken.issued(issued), 201)


@routes.post(TOKENS + "/{keyId}/revoke", api(Action.REVOKE_TOKENS), answers={200: Token})
async def revoke_token(context: RequestContext, caller: AdminPrincipal) -> Response:
    """End a token for good, and with it a predecessor that is still in its overlap."""
    token = await context.runtime.store.write_async(tokens.revoke, caller, context.path("keyId"))
    context.ids["key"] = token.key_id
    return answer(Token.of(token, context.runtime.now()))


@routes.post(
    TOKENS + "/{keyId}/rotate",
    api(Action.ROTATE_TOKENS),
    body=RotationBody,
    answers={201: IssuedToken},
    refuses=(Conflict,),
)
async def rotate_token(context: RequestContext, caller: AdminPrincipal) -> Response:
    """Issue a successor on the same terms. The old token ends at once, or after `overlap`."""
    runtime, body = context.runtime, await context.json(RotationBody)
    overlap, lifetime = optional_duration(body.overlap), optional_duration(body.expires)
    issued = await runtime.store.write_async(
        tokens.rotate, caller, runtime.keyring, context.path("keyId"), overlap, lifetime
    )
    context.ids["key"] = issued.token.key_id
    return answer(IssuedToken.issued(issued), 201)
