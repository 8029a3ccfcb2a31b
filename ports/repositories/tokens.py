"""Service tokens, and the peppers that they depend on."""

from collections.abc import Sequence
from datetime import datetime
from typing import Protocol

from oncegate.domain.paging import Page, Paging
from oncegate.domain.tokens import Token, TokenStatus


class Tokens(Protocol):
    def get(self, key_id: str, /) -> Token | None: ...
    def lock(self, key_id: str, /) -> Token | None: ...
    def add(self, token: Token, /) -> None: ...
    def save(self, token: Token, /) -> None: ...
    def touch(self, key_id: str, now: datetime, /) -> None: ...
    def unrevoked(self, tenant: str, account: str, /) -> Sequence[str]: ...
    def page(
        self,
        tenant: str,
        name: str | None,
        status: TokenStatus | None,
        paging: Paging,
        account: str | None = None,
        /,
    ) -> Page[Token]:
        """Newest first. *name* matches any part of the account, and *account* only the whole."""


class Peppers(Protocol):
    """The ids of the peppers that this database has met. Never the peppers themselves."""

    def known(self) -> Sequence[str]:
        """Oldest first."""

    def add(self, pepper_id: str, /) -> None: ...
    def in_use(self, pepper_id: str, /) -> bool:
        """Whether an active token or an encrypted value depends on it."""
