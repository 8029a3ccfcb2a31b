"""Service tokens: the list, and making, rotating and revoking one.

A new token is the answer to the POST that made it and is kept nowhere, so no later request can
show it. Sending that POST again makes no second one.
"""

from typing import Any

from starlette.responses import Response

from oncegate.domain import filters
from oncegate.domain.access.authorization import Action
from oncegate.domain.access.grants import Permission
from oncegate.domain.access.principals import AdminPrincipal
from oncegate.domain.access.tokens import DEFAULT_LIFETIME, Token, key_id_of
from oncegate.domain.durations import duration, format_duration
from oncegate.domain.errors import Conflict, Invalid, OncegateError
from oncegate.domain.messages import message
from oncegate.domain.runs.idempotency import key_digest
from oncegate.domain.secret import Secret
from oncegate.entrypoints.http.admin.door import form, page
from oncegate.entrypoints.http.admin.operations import RequestTransport
from oncegate.entrypoints.http.console import guide
from oncegate.entrypoints.http.console.frame import (
    OFFERED,
    Fields,
    form_key,
    go_back,
    go_to,
    show,
    show_list,
)
from oncegate.entrypoints.http.console.listing import read_list
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.inputs import Query
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.entrypoints.library.tokens import Tokens
from oncegate.entrypoints.views import IssuedToken
from oncegate.usecases.access import tokens
from oncegate.usecases.jobs import jobs

routes = Routes()


class EmptyGroup(Invalid):
    """The form then offers to grant the group all the same."""


class RevokedQuery(Query):
    rotated: str = ""
    """The key id of a token that was revoked when it already had a successor."""


@routes.get("/tasks/tokens", page(Action.READ_TOKENS))
async def list_tokens(context: RequestContext, caller: AdminPrincipal) -> Response:
    # A whole token that was pasted into the search must not stay in the address or in the links.
    if key_id := key_id_of(Secret(context.request.query_params.get("name", "").strip())):
        return go_to(context, "tokens", name=key_id)
    return await _list_page(context, caller)


async def _list_page(
    context: RequestContext, caller: AdminPrincipal, error: OncegateError | None = None
) -> Response:
    store, rotated = context.runtime.store, context.query(RevokedQuery).rotated
    listing = await read_list(context, filters.Tokens, tokens.page, caller, sort="match")
    ending = await store.read_async(tokens.ending_with, caller, listing.found.records)
    heir = await store.read_async(tokens.heir, caller, rotated) if rotated else None
    return show_list(context, caller, "tokens.html", listing, error, ending=ending, heir=heir)


@routes.get("/tasks/tokens/new", page(Action.CREATE_TOKENS))
async def show_form(context: RequestContext, caller: AdminPrincipal) -> Response:
    return await _form_page(context, caller, Fields(expires=format_duration(DEFAULT_LIFETIME)))


@routes.post("/tasks/tokens/new", page(Action.CREATE_TOKENS))
async def create(context: RequestContext, caller: AdminPrincipal) -> Response:
    transport, typed = RequestTransport(context, caller), await form(context)
    try:
        terms, transport.form_key = _terms(typed), key_digest(typed.get("key"))
        if "future_groups" not in typed:
            await _require_groups(context, caller, terms["groups"])
        issued = await transport.perform(Tokens.create, typed.get("name", ""), **terms)
    except (Invalid, Conflict) as error:
        return await _form_page(context, caller, typed, error)
    return await _issued_page(context, caller, issued)


@routes.post("/tasks/tokens/{keyId}/rotate", page(Action.ROTATE_TOKENS))
async def rotate(context: RequestContext, caller: AdminPrincipal) -> Response:
    runtime, typed = context.runtime, (await form(context)).get("overlap")
    wanted = context.path("keyId"), duration(typed) if typed else None
    try:
        old, issued = await runtime.store.write_async(
            tokens.exchange, caller, runtime.keyring, *wanted
        )
    except Conflict as error:  # The token has changed since the list was shown.
        if Permission.TOKENS_READ not in caller.permissions:
            raise
        return await _list_page(context, caller, error)
    return await _issued_page(context, caller, IssuedToken.issued(issued), old)


@routes.post("/tasks/tokens/{keyId}/revoke", page(Action.REVOKE_TOKENS))
async def revoke(context: RequestContext, caller: AdminPrincipal) -> Response:
    token = await RequestTransport(context, caller).perform(Tokens.revoke, context.path("keyId"))
    if Permission.TOKENS_READ in caller.permissions:
        return go_back(context, "tokens", done="revoked", rotated=token.successor and token.key_id)
    return go_to(context)


async def _require_groups(
    context: RequestContext, caller: AdminPrincipal, groups: list[str]
) -> None:
    if remarks := await context.runtime.store.read_async(jobs.review_groups, caller, groups):
        raise EmptyGroup(
            message(
                "unconfirmed_group",
                "%(remark)s Correct it, or confirm that it is meant.",
                remark=remarks[0],
            )
        )


async def _form_page(
    context: RequestContext,
    caller: AdminPrincipal,
    typed: Fields,
    error: OncegateError | None = None,
) -> Response:
    store = context.runtime.store
    return show(
        context,
        caller,
        "token_form.html",
        error,
        typed=typed,
        key=form_key(),
        offer_future_groups=isinstance(error, EmptyGroup) or "future_groups" in typed,
        policy=context.runtime.policy,
        jobs=await store.read_async(jobs.first, caller, OFFERED),
        groups=await store.read_async(jobs.first_groups, caller, OFFERED),
    )


async def _issued_page(
    context: RequestContext, caller: AdminPrincipal, issued: IssuedToken, old: Token | None = None
) -> Response:
    usage = await guide.compose(context, caller, issued)
    return show(context, caller, "token_issued.html", issued=issued, old=old, guide=usage)


def _terms(typed: Fields) -> dict[str, Any]:
    def words(name: str) -> list[str]:
        return typed.get(name, "").replace(",", " ").split()

    # A group's name may hold a space or a comma, so only a new line ends it.
    more_groups = filter(str.strip, typed.get("more_groups", "").splitlines())
    notes = (line.partition("=") for line in typed.get("metadata", "").splitlines() if line.strip())
    numbers = (each.name for each in Tokens.create.parameters if each.type is int)
    return {
        "scopes": typed.getlist("scope"),
        "jobs": [*typed.getlist("job"), *words("more_jobs")],
        "groups": [*typed.getlist("group"), *more_groups],
        "allow_ips": words("addresses"),
        "expires": typed.get("expires", "").strip() or DEFAULT_LIFETIME,
        "metadata": {name.strip(): value.strip() for name, _, value in notes},
        **{name: _limit(typed.get(name, "")) for name in numbers},
    }


def _limit(text: str) -> int | None:
    try:
        return int(text) if text.strip() else None
    except ValueError:
        raise Invalid(message("limit_not_whole", "A rate limit must be a whole number.")) from None
