"""The admin door's two cookies."""

from starlette.responses import Response

from oncegate.domain import sessions
from oncegate.domain.secret import Secret
from oncegate.entrypoints.http.core.context import RequestContext

SESSION, CSRF = "oncegate_session", "oncegate_csrf"


def values(context: RequestContext, name: str) -> list[str]:
    """Every cookie of this name. `request.cookies` would keep only the last."""
    pairs = (pair.partition("=") for line in context.headers(b"cookie") for pair in line.split(";"))
    return [value.strip() for key, _, value in pairs if key.strip() == name]


def session(context: RequestContext) -> Secret | None:
    """Two count as none: one of them was planted, and nothing says which."""
    match values(context, SESSION):
        case [value]:
            return Secret(value)
    return None


def give(context: RequestContext, response: Response, name: str, value: str) -> None:
    """An empty *value* takes the cookie away."""
    response.set_cookie(
        name,
        value,
        max_age=int(sessions.LIFETIME.total_seconds()) if value else 0,
        secure=context.secure or (context.runtime.settings.public_url or "").startswith("https:"),
        httponly=name == SESSION,  # a script sends the other one back as X-CSRF-Token
        samesite="lax",
    )


def take_away(context: RequestContext, response: Response) -> Response:
    give(context, response, SESSION, "")
    give(context, response, CSRF, "")
    return response
