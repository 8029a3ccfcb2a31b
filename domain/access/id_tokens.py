"""OpenID Connect ID tokens: reading one, and the rules for its claims.

Pipelines present them to a trust, and people bring them from single sign-on.
"""

import base64
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import Self
from urllib.parse import urlsplit

from msgspec import field

from oncegate.domain import lookups
from oncegate.domain.access.grants import is_loopback
from oncegate.domain.errors import Invalid, InvalidParams, InvalidToken, OncegateError, Unavailable
from oncegate.domain.secret import Secret
from oncegate.domain.values import Frozen, Hidden

MAX_ID_TOKEN = 32 * 1024
MAX_SUBJECT = 1024
CLOCK_SKEW = 30
"""The seconds by which an issuer's clock may differ from ours."""

_COMPACT = re.compile(r"[\w-]+\.([\w-]+)\.[\w-]+", re.ASCII)
_URL = re.compile(r"https?://[^/?#@\\]+(/[^?#]*)?(\?[^#]*)?")
_ERROR_CODE = re.compile(r"[a-z_]{1,40}")
# Google documents both spellings of its issuer.
_ISSUER_ALIASES = {"accounts.google.com": "https://accounts.google.com"}


class LoggedRefusal(OncegateError):
    """A refusal whose reason goes to the server's log, and is hidden from the caller."""

    def __init__(self, reason: str, detail: str | None = None) -> None:
        super().__init__(detail)
        self.reason = reason
        self.facts = {"refused": reason}
        """The fields of the request's log line. They never hold a token."""


class IdTokenRefused(LoggedRefusal, InvalidToken):
    """An ID token was refused. The caller gets the same error as for any invalid token."""


class IssuerUnavailable(Unavailable):
    """The issuer is down or slow, or what it answers is not OpenID Connect."""


class IdToken(Frozen):
    """A parsed ID token.

    Do not trust its claims until `Issuers.verify` has checked its signature.
    """

    text: Secret
    claims: Hidden[Mapping[str, object]]
    issuer: str
    subject: str
    userinfo: Hidden[Mapping[str, object]] = field(default_factory=dict)
    """What the issuer's userinfo endpoint says of the subject, if it was asked."""

    @classmethod
    def read(cls, text: Secret) -> Self:
        if len(text.value) > MAX_ID_TOKEN or not (found := _COMPACT.fullmatch(text.value)):
            raise IdTokenRefused("malformed")
        try:
            claims = json.loads(base64.urlsafe_b64decode(found[1] + "=="))
        except (ValueError, RecursionError):
            raise IdTokenRefused("malformed") from None
        match claims:
            case {"iss": str(iss), "sub": str(sub)} if _is_name(iss) and _is_name(sub):
                return cls(text, claims, _ISSUER_ALIASES.get(iss, iss), sub)
        raise IdTokenRefused("malformed")

    @contextmanager
    def named_in_refusals(self) -> Iterator[None]:
        """Add the token's issuer and subject to the log line of a refusal in this block."""
        try:
            yield
        except LoggedRefusal as refusal:
            refusal.facts |= {"issuer": self.issuer, "subject": self.subject}
            raise

    def require_valid(self, audience: str, now: datetime) -> None:
        # Accept only a sole audience, because any other audience could replay the token to the
        # gate.
        if self.claims.get("aud") not in (audience, [audience]):
            raise IdTokenRefused("audience")
        self._require_current(now)

    def require_issued_to(self, client_id: str, now: datetime) -> None:
        """Validate a sign-in's token. It may list other audiences if `azp` names this client."""
        audiences = self.claims.get("aud")
        if self.claims.get("azp", client_id) != client_id:
            raise IdTokenRefused("audience")
        if "azp" in self.claims and isinstance(audiences, list) and client_id in audiences:
            self._require_current(now)
        else:
            self.require_valid(client_id, now)

    def _require_current(self, now: datetime) -> None:
        seconds = now.timestamp()
        if not seconds - CLOCK_SKEW < self._time("exp") < float("inf"):
            raise IdTokenRefused("expired")
        for name in self.claims.keys() & {"nbf", "iat"}:
            if not self._time(name) <= seconds + CLOCK_SKEW:
                raise IdTokenRefused("early")

    def values(self, claim: str) -> frozenset[str]:
        """A claim as text: one value, the items of a list, or nothing if it is absent.

        *claim* is a path, such as `kubernetes.io.serviceaccount.name`. An ambiguous one is absent.
        """
        try:
            found = lookups.find(self.claims, claim)
        except InvalidParams:
            return frozenset()
        return frozenset(
            item if isinstance(item, str) else json.dumps(item)
            for item in (found if isinstance(found, list) else [found])
            if isinstance(item, str | int)
        )

    def _time(self, claim: str) -> float:
        value = self.claims.get(claim)
        if isinstance(value, bool) or not isinstance(value, int | float):
            raise IdTokenRefused(f"no_{claim}")
        return value


def provider_error(code: object) -> IdTokenRefused:
    """Build the refusal for an OAuth `error`.

    Only an error code is logged: other text may be secret.
    """
    is_code = isinstance(code, str) and _ERROR_CODE.fullmatch(code)
    return IdTokenRefused(f"provider:{code if is_code else 'unknown'}")


def issuer_url(text: str) -> str:
    """Validate an issuer's URL. A final slash is kept, because issuers are compared exactly."""
    url = text.strip()
    if not is_safe_url(url) or "?" in url:
        raise Invalid(
            "An issuer must be a URL such as https://id.example.com, with no user, query or "
            "fragment. Plain HTTP is accepted only on loopback."
        )
    return url


def is_safe_url(url: str, *, loopback_too: bool = True) -> bool:
    """Whether *url* is well formed and uses HTTPS or, with *loopback_too*, HTTP to loopback."""
    if not (_is_name(url) and url.isascii() and " " not in url and _URL.fullmatch(url)):
        return False
    try:
        parts = urlsplit(url)
        host, _ = parts.hostname, parts.port
    except ValueError:
        return False
    if parts.scheme == "https":
        return bool(host)
    return loopback_too and is_loopback(host)


def _is_name(text: str) -> bool:
    return 0 < len(text) <= MAX_SUBJECT and text.isprintable()
