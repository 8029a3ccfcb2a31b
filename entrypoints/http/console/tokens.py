"""Service tokens: the list, and making, rotating and revoking one.

A new token is the answer to the POST that made it and is kept nowhere, so no later request can
show it. Sending that POST again makes no second one.
"""

from starlette.responses import Response

from oncegate.domain.access import Permission
from oncegate.domain.durations import duration, spell
from oncegate.domain.errors import Conflict, Invalid, OncegateError
from oncegate.domain.idempotency import key_digest
from oncegate.domain.principals import AdminPrincipal
from oncegate.domain.tokens import DEFAULT_LIFETIME, IssuedToken, Limits, TokenStatus
from oncegate.entrypoints.http.admin_door import form, page
from oncegate.entrypoints.http.call import Call
from oncegate.entrypoints.http.console import guide
from oncegate.entrypoints.http.console.frame import (
    OFFERED,
    Fields,
    ListQuery,
    form_key,
    go_to,
    show,
)
from oncegate.entrypoints.http.routes import Routes
from oncegate.usecases import jobs, tokens

routes = Routes()


class TokensQuery(ListQuery):
    name: str = ""
    status: TokenStatus | None = None


@routes.get("/tasks/tokens", page(Permission.TOKENS_READ))
async def list_tokens(call: Call, caller: AdminPrincipal) -> Response:
    store, query = call.core.store, call.query(TokensQuery)
    found = await store.read_async(tokens.page, caller, query.name, query.status, query.paging)
    return show(call, caller, "tokens.html", query=query, found=found, statuses=list(TokenStatus))


@routes.get("/tasks/tokens/new", page(Permission.TOKENS_CREATE))
async def show_form(call: Call, caller: AdminPrincipal) -> Response:
    return await _form_page(call, caller, Fields(expires=spell(DEFAULT_LIFETIME)))


@routes.post("/tasks/tokens/new", page(Permission.TOKENS_CREATE))
async def create(call: Call, caller: AdminPrincipal) -> Response:
    core, typed = call.core, await form(call)
    try:
        wanted = typed.get("name", ""), _wishes(typed), key_digest(typed.get("key"))
        issued = await core.store.write_async(
            tokens.create, caller, core.keyring, core.policy, *wanted
        )
    except (Invalid, Conflict) as error:
        return await _form_page(call, caller, typed, error)
    return await _issued_page(call, caller, issued)


@routes.post("/tasks/tokens/{keyId}/rotate", page(Permission.TOKENS_ROTATE))
async def rotate(call: Call, caller: AdminPrincipal) -> Response:
    core, typed = call.core, (await form(call)).get("overlap")
    wanted = call.path("keyId"), duration(typed) if typed else None, None
    issued = await core.store.write_async(tokens.rotate, caller, core.keyring, *wanted)
    return await _issued_page(call, caller, issued)


@routes.post("/tasks/tokens/{keyId}/revoke", page(Permission.TOKENS_REVOKE))
async def revoke(call: Call, caller: AdminPrincipal) -> Response:
    await call.core.store.write_async(tokens.revoke, caller, call.path("keyId"))
    if Permission.TOKENS_READ in caller.permissions:
        return go_to(call, "tokens", done="revoked")
    return go_to(call)


async def _form_page(
    call: Call, caller: AdminPrincipal, typed: Fields, error: OncegateError | None = None
) -> Response:
    store = call.core.store
    return show(
        call,
        caller,
        "token_form.html",
        error,
        typed=typed,
        key=form_key(),
        policy=call.core.policy,
        jobs=await store.read_async(jobs.first, caller, OFFERED),
        groups=await store.read_async(jobs.first_groups, caller, OFFERED),
    )


async def _issued_page(call: Call, caller: AdminPrincipal, issued: IssuedToken) -> Response:
    usage = await guide.compose(call, caller, issued.token.terms)
    return show(call, caller, "token_issued.html", issued=issued, guide=usage)


def _wishes(typed: Fields) -> tokens.Wishes:
    def words(name: str) -> list[str]:
        return typed.get(name, "").replace(",", " ").split()

    # A group's name may hold a space or a comma, so only a new line ends it.
    more_groups = filter(str.strip, typed.get("more_groups", "").splitlines())
    return tokens.Wishes(
        scopes=typed.getlist("scope"),
        jobs=[*typed.getlist("job"), *words("more_jobs")],
        groups=[*typed.getlist("group"), *more_groups],
        networks=words("addresses"),
        lifetime=duration(typed.get("expires", "").strip() or DEFAULT_LIFETIME),
        limits=Limits(_limit(typed.get("read_limit", "")), _limit(typed.get("trigger_limit", ""))),
    )


def _limit(text: str) -> int | None:
    try:
        return int(text) if text.strip() else None
    except ValueError:
        raise Invalid("A rate limit must be a whole number.") from None
