"""The doors that need no credential, and the reading of a bearer token."""

from oncegate.domain.errors import InvalidToken
from oncegate.domain.secret import Secret
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.routes import Door


async def _anyone(context: RequestContext) -> None:
    return None


async def over_tls(context: RequestContext) -> None:
    """For the two logins, which are open to all but take a password."""
    context.require_tls()


OPEN = Door("open", _anyone)


def bearer(context: RequestContext) -> Secret:
    """A repeated header is refused, because a proxy in front may have judged the other one."""
    match context.headers(b"authorization"):
        case [value] if value[:7].lower() == "bearer ":
            # RFC 6750 allows several spaces before a service token. The device door wants one.
            token = value[7:].lstrip(" ")
            return Secret(token if token.startswith("fja_") else value[7:])
    raise InvalidToken
