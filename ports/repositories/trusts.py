"""Trusts, the tokens that they have given out, and the names of service accounts."""

from collections.abc import Sequence
from typing import Protocol

from oncegate.domain import filters
from oncegate.domain.access.trusts import Trust, TrustToken
from oncegate.domain.paging import Page, Paging
from oncegate.domain.runs.causes import Cause


class Trusts(Protocol):
    def get(self, trust_id: str, /) -> Trust | None: ...
    def lock(self, trust_id: str, /) -> Trust | None: ...
    def named(self, tenant: str, name: str, /) -> Trust | None:
        """The active trust of that name, or else the newest."""

    def active(self, issuer: str, /) -> Sequence[Trust]:
        """Return the active trusts for *issuer*, across all tenants."""

    def any_active(self) -> bool: ...
    def add(self, trust: Trust, /) -> None: ...
    def save(self, trust: Trust, /) -> None: ...
    def page(self, tenant: str, where: filters.Trusts, paging: Paging, /) -> Page[Trust]: ...


class TrustTokens(Protocol):
    def get(self, digest: bytes, /) -> TrustToken | None: ...
    def add(self, token: TrustToken, /) -> None: ...
    def purge(self, limit: int, /) -> int:
        """Delete up to *limit* expired tokens."""


class ServiceAccounts(Protocol):
    def reserve(self, tenant: str, name: str, kind: Cause, /) -> Cause:
        """Permanently reserve a free account name for *kind*.

        Returns the kind that owns the name.
        """
