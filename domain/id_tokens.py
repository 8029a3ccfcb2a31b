"""OpenID Connect ID tokens: reading one, and the rules for its claims.

Pipelines present them to a trust, and people bring them from single sign-on.
"""

import base64
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Self
from urllib.parse import urlsplit

from oncegate.domain import lookups
from oncegate.domain.access import address
from oncegate.domain.errors import Invalid, InvalidParams, InvalidToken, Unavailable
from oncegate.domain.secret import Secret

MAX_ID_TOKEN = 32 * 1024
MAX_SUBJECT = 1024
CLOCK_SKEW = 30
"""The seconds by which an issuer's clock may differ from ours."""

_COMPACT = re.compile(r"[\w-]+\.([\w-]+)\.[\w-]+", re.ASCII)
_URL = re.compile(r"https?://[^/?#@\\]+(/[^?#]*)?(\?[^#]*)?")


class IdTokenRefused(InvalidToken):
    """To the caller it reads like any refused token. `reason` is a word for the operator's log."""

    def __init__(self, reason: str) -> None:
        super().__init__()
        self.reason = reason


class IssuerUnavailable(Unavailable):
    """The issuer is down or slow, or what it answers is not OpenID Connect."""


@dataclass(frozen=True, slots=True)
class IdToken:
    """Its claims are only what the sender says, until `Issuers.verify` has passed it."""

    text: Secret
    claims: Mapping[str, object] = field(repr=False)
    issuer: str
    subject: str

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
                return cls(text, claims, iss, sub)
        raise IdTokenRefused("malformed")

    def require_valid(self, audience: str, now: datetime) -> None:
        # Any other audience could have passed on to us a token that it was given.
        if self.claims.get("aud") not in (audience, [audience]):
            raise IdTokenRefused("audience")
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


def issuer_url(text: str) -> str:
    """An issuer is compared letter for letter, so even a final slash is kept."""
    url = text.strip()
    if not is_safe_url(url) or "?" in url:
        raise Invalid(
            "An issuer must be a URL such as https://id.example.com, with no user, query or "
            "fragment. Plain HTTP is accepted only on loopback."
        )
    return url


def is_safe_url(url: str, *, loopback_too: bool = True) -> bool:
    """Whether no one on the way could read or change what is sent to *url*."""
    if not (_is_name(url) and url.isascii() and " " not in url and _URL.fullmatch(url)):
        return False
    try:
        parts = urlsplit(url)
        host, _ = parts.hostname, parts.port
    except ValueError:
        return False
    if parts.scheme == "https":
        return bool(host)
    return loopback_too and (ip.is_loopback if (ip := address(host)) else host == "localhost")


def _is_name(text: str) -> bool:
    return 0 < len(text) <= MAX_SUBJECT and text.isprintable()
