"""Sessions, CSRF tokens, and validation of the redirect after a login."""

import hmac
import re
from datetime import datetime, timedelta
from urllib.parse import unquote

from oncegate.domain.errors import CsrfFailed
from oncegate.domain.secret import Secret, base64url
from oncegate.domain.values import Frozen

LIFETIME = timedelta(hours=8)
HOME = "/tasks"

MAX_USER_AGENT = 200

_RECORDING_INTERVAL = timedelta(minutes=1)
_DESTINATION = re.compile(rf"{HOME}(?:[/?][!-~]{{0,2000}})?|/api/v1/admin/evidence/[0-9a-f-]{{36}}")


class Session(Frozen):
    digest: bytes
    user_id: str
    generation: int
    expires_at: datetime
    address: str | None = None
    """Where the person signed in from."""
    user_agent: str | None = None
    last_active_at: datetime | None = None
    """The time of the last recorded request, or None if none has been recorded yet."""

    @property
    def id(self) -> str:
        return self.digest.hex()

    @property
    def started_at(self) -> datetime:
        return self.expires_at - LIFETIME

    @property
    def idle_since(self) -> datetime:
        return self.last_active_at or self.started_at

    def is_idle(self, now: datetime, limit: timedelta | None) -> bool:
        return limit is not None and now - self.idle_since >= limit

    def should_record_activity(self, now: datetime, limit: timedelta | None) -> bool:
        """Whether to store a new `last_active_at`.

        Updates are throttled to save writes, so an idle session may expire up to 5% of *limit*
        early.
        """
        return now - self.idle_since >= min(_RECORDING_INTERVAL, (limit or LIFETIME) / 20)


def printable_user_agent(sent: str | None) -> str | None:
    return "".join(filter(str.isprintable, (sent or "")[:MAX_USER_AGENT])) or None


def csrf_token(session: Secret) -> str:
    """Derive the CSRF token from the session, so that a planted cookie cannot match it."""
    return base64url(hmac.digest(session.raw, b"csrf", "sha256"))


def check_csrf(sent: str, cookies: list[str], session: Secret | None) -> None:
    """Raise `CsrfFailed` unless *sent* matches a CSRF cookie and belongs to *session*.

    *cookies* holds every value of that cookie, so that a stale one on another path does no harm.
    """
    token = Secret(sent).raw
    in_cookie = any(hmac.compare_digest(token, Secret(cookie).raw) for cookie in cookies)
    bound = session is None or hmac.compare_digest(token, csrf_token(session).encode())
    if not (token and in_cookie and bound):
        raise CsrfFailed


def safe_next(target: str) -> str:
    """Prevent open redirects: return *target* only if it is a console page or an evidence file."""
    segments = unquote(re.split("[?#]", target)[0]).split("/")
    escapes = "\\" in unquote(target) or "." in segments or ".." in segments
    return target if _DESTINATION.fullmatch(target) and not escapes else HOME
