"""What the pages of a signed-in admin share."""

import secrets

from starlette.datastructures import ImmutableMultiDict
from starlette.responses import RedirectResponse, Response

from oncegate.domain.access.authorization import Action, may
from oncegate.domain.access.principals import AdminPrincipal
from oncegate.domain.errors import Conflict, Invalid, NotFound, OncegateError
from oncegate.entrypoints.http.admin.door import csrf_token, pauses_in_force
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
    values.setdefault("done", context.request.query_params.get("done"))
    return render(
        context,
        template,
        error,
        admin=caller,  # to Jinja, "caller" means something else
        may=lambda action: may(caller, Action[action]),
        csrf_token=csrf_token(context),
        pauses=pauses_in_force(context),
        counted=COUNTED,
        last_page=LAST_PAGE,
        **values,
    )


def show_list(
    context: RequestContext,
    caller: AdminPrincipal,
    template: str,
    listing: Listing,
    error: OncegateError | None = None,
    /,
    **values: object,
) -> Response:
    error = error or listing.error
    return show(context, caller, template, error, listing=listing, found=listing.found, **values)


def go_back(context: RequestContext, *segments: str, **query: object) -> Response:
    """Redirect to a list, with the filters and the page that it had when the form was sent."""
    return RedirectResponse(Links(context).back(*segments, **query), 303)


def go_on(context: RequestContext, *segments: str, **query: object) -> Response:
    """Redirect to a page, and keep its link back to the list."""
    return RedirectResponse(Links(context).onward(*segments, **query), 303)


def go_to(context: RequestContext, *segments: str, **query: object) -> Response:
    return RedirectResponse(Links(context).page(*segments, **query), 303)


def form_key() -> str:
    """A new idempotency key for a form, so that sending the form twice acts once."""
    return secrets.token_urlsafe(24)
