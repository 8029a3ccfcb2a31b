"""OpenID Connect issuers on the network: discovery, keys, signatures and authorization codes.

joserfc and the HTTP library are slow to load, so the threads that need them import them.
"""

import asyncio
import threading
import time
from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from oncegate.adapters.threads import Pool
from oncegate.domain.access.id_tokens import IdToken, IdTokenRefused, IssuerUnavailable
from oncegate.domain.secret import Secret
from oncegate.ports.issuers import CodeRequest, Redeemed

if TYPE_CHECKING:
    from oncegate.adapters.oidc.provider import Provider

FETCH_INTERVAL = 60
KEYS_LIFETIME = 15 * 60
"""In seconds. A key that an issuer withdraws is accepted for at most this long."""


def installed() -> bool:
    return find_spec("joserfc") is not None


@dataclass
class _Known:
    """What this process knows of one issuer."""

    fetch: "Future[Provider]"
    """The latest attempt, which may be under way or have failed."""
    tried_at: float
    provider: "Provider | None" = None
    expires_at: float = 0


class NetworkIssuers:
    def __init__(self, seconds: Callable[[], float] = time.monotonic) -> None:
        self._seconds = seconds
        self._lock = threading.Lock()
        self._known: dict[str, _Known] = {}
        # Three pools, so that an issuer that hangs holds up no signature and no other issuer.
        self._fetching = Pool("issuers", threads=16, room=256)
        self._checking = Pool("signatures", threads=2, room=512)
        self._redeeming = Pool("sign-ins", threads=8, room=64, patience=5)

    async def verify(self, token: IdToken, issuer: str, keys: str | None, sender: Hashable) -> None:
        async def signed_by(key_set: str) -> bool:
            return await self._checking.run_for(sender, _is_signed, token, key_set)

        first = keys or (await self._provider(issuer)).keys
        if await signed_by(first):
            return
        # The issuer may have a new key. Some reuse a key's id, so refetch after any failure.
        newest = keys or (await self._provider(issuer, refresh=True)).keys
        if newest == first or not await signed_by(newest):
            raise IdTokenRefused("signature")

    async def authorization_url(self, issuer: str, query: Mapping[str, str]) -> str:
        endpoint = (await self._provider(issuer)).endpoint("authorization_endpoint")
        return f"{endpoint}{'&' if '?' in endpoint else '?'}{urlencode(query)}"

    async def redeem(self, issuer: str, request: CodeRequest, sender: Hashable) -> Redeemed:
        provider = await self._provider(issuer)
        return await self._redeeming.run_for(sender, provider.redeem, request)

    async def userinfo(
        self, issuer: str, access_token: Secret, sender: Hashable
    ) -> Mapping[str, object] | None:
        provider = await self._provider(issuer)
        return await self._redeeming.run_for(sender, provider.userinfo, access_token)

    def close(self) -> None:
        for pool in self._fetching, self._checking, self._redeeming:
            pool.close()

    async def _provider(self, issuer: str, *, refresh: bool = False) -> "Provider":
        """Return the issuer's metadata and keys. Callers within a minute share one fetch."""
        with self._lock:
            now, known = self._seconds(), self._known.get(issuer)
            if known and known.provider and now < known.expires_at and not refresh:
                return known.provider
            if known is None or (known.fetch.done() and now - known.tried_at >= FETCH_INTERVAL):
                fetch = self._fetching.submit(partial(self._fetch, issuer))
                known = self._known.setdefault(issuer, _Known(fetch, now))
                known.fetch, known.tried_at = fetch, now
            fetch = known.fetch
        try:
            # Shielded, because a caller who goes away must not cancel it for the others.
            return await asyncio.shield(asyncio.wrap_future(fetch))
        except IssuerUnavailable as error:
            # Raising the shared error again and again would make its traceback grow without end.
            raise IssuerUnavailable(error.with_traceback(None).detail) from None

    def _fetch(self, issuer: str) -> "Provider":
        from oncegate.adapters.oidc.provider import discover

        provider = discover(issuer)
        with self._lock:
            known = self._known[issuer]
            known.provider, known.expires_at = provider, self._seconds() + KEYS_LIFETIME
        return provider


def _is_signed(token: IdToken, key_set: str) -> bool:
    from oncegate.adapters.oidc import keys

    return keys.is_signed(token.text, key_set)
