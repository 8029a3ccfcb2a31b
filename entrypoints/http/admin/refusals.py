"""How the admin door refuses. A person is led to the page where they can carry on.

Whatever interrupts a person carries `next`: the page that they asked for, or the page whose form
they sent. Signing in, single sign-on and enrolling a second factor all end there.
"""

from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from starlette.responses import RedirectResponse, Response

from oncegate.domain.errors import (
    CsrfFailed,
    OncegateError,
    SecondFactorRequired,
    Unauthenticated,
    Unavailable,
)
from oncegate.domain.messages import message
from oncegate.domain.people import sessions
from oncegate.entrypoints.http.console.links import Links
from oncegate.entrypoints.http.console.pages import error_page
from oncegate.entrypoints.http.core.answers import refusal
from oncegate.entrypoints.http.core.context import RequestContext, below_mount

READS = ("GET", "HEAD", "OPTIONS")
NOTHING_DONE = "done=nothing"
"""The query that makes a page say that its form was not acted on."""


class TryAgain(Unavailable):
    detail = message("try_again", "The service is unavailable; try again in a moment.")


def without_keys(error: OncegateError) -> OncegateError:
    """Drop the advice to retry with the same key, for a request that takes no key."""
    return TryAgain() if isinstance(error, Unavailable) else error


def navigates(context: RequestContext) -> bool:
    """Whether a browser will show the answer as a page."""
    return context.headers(b"sec-fetch-mode") == ["navigate"]


def refuse_in_api(context: RequestContext, error: OncegateError) -> Response:
    """A person who follows a link into the API, as to a file of evidence, gets a page."""
    if context.request.method in READS and navigates(context):
        return refuse_in_html(context, error)
    return refusal(error, offered_bearer=context.offers_bearer())


def refuse_in_html(context: RequestContext, error: OncegateError) -> Response:
    match error:
        case Unauthenticated() if not context.offers_bearer():
            return to_login(context, _way_back(context))
        case SecondFactorRequired():
            target = _way_back(context)
            onward = None if target == sessions.HOME else target
            return RedirectResponse(Links(context).page("second-factor", next=onward), 303)
        case CsrfFailed() if origin := _page_of_form(context):  # The tab is older than the session.
            return RedirectResponse(context.root + origin, 303)
    return error_page(context, without_keys(error))


def to_login(context: RequestContext, target: str) -> Response:
    return RedirectResponse(f"{context.root}/login?{urlencode({'next': target})}", 303)


def _way_back(context: RequestContext) -> str:
    """The page to return to after signing in: the requested one, or the one with the form."""
    scope = context.request.scope
    if context.request.method not in READS:
        return _page_of_form(context) or sessions.HOME
    path, query = quote(below_mount(scope)), scope["query_string"].decode("latin-1")
    return sessions.safe_next(f"{path}?{query}" if query else path)


def _page_of_form(context: RequestContext) -> str | None:
    """The address of the page that sent this form, with a flag that says nothing was done."""
    if context.headers(b"sec-fetch-site") != ["same-origin"]:
        return None
    try:
        [referrer] = map(urlsplit, context.headers(b"referer"))
    except ValueError:
        return None
    kept = [(name, value) for name, value in parse_qsl(referrer.query) if name != "done"]
    query = f"{urlencode(kept)}&{NOTHING_DONE}".removeprefix("&")
    target = f"{referrer.path.removeprefix(context.root)}?{query}"
    return target if sessions.safe_next(target) == target else None
