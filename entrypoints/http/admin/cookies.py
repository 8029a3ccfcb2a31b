"""The admin door's cookies.

Under TLS each also has a name with the prefix `__Host-`, which no sibling site can set. Only that
name is accepted from a browser. Other programs cannot be given a cookie by a sibling site, so
they may use either.
"""

from datetime import timedelta

from starlette.responses import Response

from oncegate.domain.people import sessions
from oncegate.domain.secret import Secret
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.headers import reached_by_https

SESSION, CSRF = "oncegate_session", "oncegate_csrf"


def values(context: RequestContext, name: str) -> list[str]:
    """Every cookie of this name. `request.cookies` would keep only the last."""
    lines = context.headers(b"cookie")
    pairs = [pair.partition("=") for line in lines for pair in line.split(";")]
    for spelling in _spellings(context, name):
        if found := [value.strip() for key, _, value in pairs if key.strip(" \t") == spelling]:
            return found
    return []


def session(context: RequestContext) -> Secret | None:
    """The session cookie. Two count as none, because a sibling site may have planted either."""
    match values(context, SESSION):
        case [value]:
            return Secret(value)
    return None


def give(
    context: RequestContext,
    response: Response,
    name: str,
    value: str,
    lifetime: timedelta = sessions.LIFETIME,
) -> None:
    """An empty *value* takes the cookie away."""
    spellings = _spellings(context, name)
    if name == CSRF and name not in spellings:
        spellings.append(name)  # A host's scripts read it, to send it back as X-CSRF-Token.
    for spelling in spellings:
        response.set_cookie(
            spelling,
            value,
            max_age=int(lifetime.total_seconds()) if value else 0,
            secure=reached_by_https(context),
            httponly=name != CSRF,
            samesite="lax",
        )


def give_session(context: RequestContext, response: Response, secret: Secret) -> Response:
    give(context, response, SESSION, secret.value)
    give(context, response, CSRF, sessions.csrf_token(secret))
    return response


def take_away(context: RequestContext, response: Response) -> Response:
    give(context, response, SESSION, "")
    give(context, response, CSRF, "")
    return response


def _spellings(context: RequestContext, name: str) -> list[str]:
    """The names under which the cookie counts, the safest first."""
    if not reached_by_https(context):
        return [name]
    is_browser = context.headers(b"sec-fetch-site")
    return [f"__Host-{name}"] if is_browser else [f"__Host-{name}", name]
