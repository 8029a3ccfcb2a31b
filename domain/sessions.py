"""An admin's session, its CSRF token, and where a login may lead."""

import hmac
import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from urllib.parse import unquote

from oncegate.domain.errors import CsrfFailed
from oncegate.domain.secret import Secret, base64url

LIFETIME = timedelta(hours=8)
HOME = "/tasks"

_BELOW_HOME = re.compile(rf"{HOME}(?:[/?][!-~]{{0,2000}})?")


@dataclass(frozen=True, slots=True)
class Session:
    digest: bytes
    user_id: str
    generation: int
    expires_at: datetime


def csrf_token(session: Secret) -> str:
    """Derived from the session, so that a cookie planted by a sibling site cannot match it."""
    return base64url(hmac.digest(session.raw, b"csrf", "sha256"))


def check_csrf(sent: str, cookies: list[str], session: Secret | None) -> None:
    """*cookies* holds every value of the CSRF cookie: a stale one on another path does no harm."""
    token = Secret(sent).raw
    in_cookie = any(hmac.compare_digest(token, Secret(cookie).raw) for cookie in cookies)
    bound = session is None or hmac.compare_digest(token, csrf_token(session).encode())
    if not (token and in_cookie and bound):
        raise CsrfFailed


def safe_next(target: str) -> str:
    """*target* if it stays in the console, so that a login link cannot lead elsewhere."""
    segments = unquote(re.split("[?#]", target)[0]).split("/")
    escapes = "\\" in unquote(target) or "." in segments or ".." in segments
    return target if _BELOW_HOME.fullmatch(target) and not escapes else HOME
