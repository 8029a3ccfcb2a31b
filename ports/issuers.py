"""Requests to OpenID Connect issuers.

Pass only configured issuers, never one from a caller's token.
"""

from collections.abc import Hashable, Mapping
from typing import Protocol

from oncegate.domain.access.id_tokens import IdToken
from oncegate.domain.jobs.targets import Setting
from oncegate.domain.secret import Secret
from oncegate.domain.values import Frozen


class CodeRequest(Frozen):
    """The parameters of the request that redeems an authorization code."""

    client_id: str
    client_secret: Setting | None
    redirect_uri: str
    code: Secret
    verifier: Secret


class Redeemed(Frozen):
    id_token: IdToken
    """Not verified yet: pass it to `Issuers.verify`."""
    access_token: Secret | None


class Issuers(Protocol):
    """A client for issuers. Its methods raise `IssuerUnavailable` or `IdTokenRefused`.

    *sender* identifies the caller, for example by IP address, so that callers are served fairly.
    """

    async def verify(self, token: IdToken, issuer: str, keys: str | None, sender: Hashable) -> None:
        """Check the signature, with the JWK Set *keys* or else with the keys of *issuer*."""

    async def authorization_url(self, issuer: str, query: Mapping[str, str]) -> str:
        """Return the issuer's URL to which a browser is redirected to sign in."""

    async def redeem(self, issuer: str, request: CodeRequest, sender: Hashable) -> Redeemed:
        """Exchange an authorization code for tokens."""

    async def userinfo(
        self, issuer: str, access_token: Secret, sender: Hashable
    ) -> Mapping[str, object] | None:
        """The claims at the userinfo endpoint, or None if the issuer has no such endpoint."""

    def close(self) -> None: ...
