"""What the pages of a signed-in admin share."""

import secrets

from starlette.datastructures import ImmutableMultiDict
from starlette.responses import RedirectResponse, Response

from oncegate.domain.access.authorization import Action, may
from oncegate.domain.access.principals import AdminPrincipal
from oncegate.domain.errors import Conflict, Invalid, NotFound, OncegateError
from oncegate.entrypoints.http.admin.door import csrf_token
from oncegate.entrypoints.http.console.links import Links
from oncegate.entrypoints.http.console.listing import COUNTED, LAST_PAGE, Listing
from oncegate.entrypoints.http.console.pages import render
from oncegate.entrypoints.http.core.context import RequestContext

OFFERED = 100
"""The most jobs or groups that a form lists."""

MISTAKES = (Invalid, Conflict, NotFound)
"""The refusals that are shown beside the form, which keeps what was typed."""

Fields = ImmutableMultiDict[str, str]
BLANK = Fields()


def show(
    context: RequestContext,
    caller: AdminPrincipal,
    template: str,
    error: OncegateError | None = None,
    /,
    **values: object,
) -> Response:
    return render(
        context,
        template,
        error,
        admin=caller,  # to Jinja, "caller" means something else
        may=lambda action: may(caller, Action[action]),
        csrf_token=csrf_token(context),
        done=context.request.query_params.get("done"),
        counted=COUNTED,
        last_page=LAST_PAGE,
        **values,
    )


def show_list(
    context: RequestContext,
    caller: AdminPrincipal,
    template: str,
    listing: Listing,
    /,
    **values: object,
) -> Response:
    return show(
        context, caller, template, listing.error, listing=listing, found=listing.found, **values
    )


def go_back(context: RequestContext, *segments: str, **query: object) -> Response:
    """To a list, as it was when the form was sent from it."""
    return RedirectResponse(Links(context).back(*segments, **query), 303)


def go_on(context: RequestContext, *segments: str, **query: object) -> Response:
    """`go_to` a page that still knows the way back to its list."""
    return RedirectResponse(Links(context).onward(*segments, **query), 303)


def go_to(context: RequestContext, *segments: str, **query: object) -> Response:
    return RedirectResponse(Links(context).page(*segments, **query), 303)


def form_key() -> str:
    """An idempotency key for one showing of a form: however often that is sent, it acts once."""
    return secrets.token_urlsafe(24)
