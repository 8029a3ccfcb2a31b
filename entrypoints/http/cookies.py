"""The admin door's two cookies."""

from starlette.responses import Response

from oncegate.domain import sessions
from oncegate.domain.secret import Secret
from oncegate.entrypoints.http.call import Call

SESSION, CSRF = "oncegate_session", "oncegate_csrf"


def values(call: Call, name: str) -> list[str]:
    """Every cookie of this name. `request.cookies` would keep only the last."""
    pairs = (pair.partition("=") for line in call.headers(b"cookie") for pair in line.split(";"))
    return [value.strip() for key, _, value in pairs if key.strip() == name]


def session(call: Call) -> Secret | None:
    """Two count as none: one of them was planted, and nothing says which."""
    match values(call, SESSION):
        case [value]:
            return Secret(value)
    return None


def give(call: Call, response: Response, name: str, value: str) -> None:
    """An empty *value* takes the cookie away."""
    response.set_cookie(
        name,
        value,
        max_age=int(sessions.LIFETIME.total_seconds()) if value else 0,
        secure=call.secure or (call.core.settings.public_url or "").startswith("https:"),
        httponly=name == SESSION,  # a script sends the other one back as X-CSRF-Token
        samesite="lax",
    )


def take_away(call: Call, response: Response) -> Response:
    give(call, response, SESSION, "")
    give(call, response, CSRF, "")
    return response
