"""Service tokens, and the peppers that they depend on."""

from collections.abc import Sequence
from datetime import datetime
from typing import Protocol

from oncegate.domain import filters
from oncegate.domain.access.tokens import Token
from oncegate.domain.paging import Page, Paging


class Tokens(Protocol):
    def get(self, key_id: str, /) -> Token | None: ...
    def lock(self, key_id: str, /) -> Token | None: ...
    def add(self, token: Token, /) -> None: ...
    def save(self, token: Token, /) -> None: ...
    def touch(self, key_id: str, now: datetime, /) -> None: ...
    def unrevoked(self, tenant: str, account: str, /) -> Sequence[str]: ...
    def page(self, tenant: str, where: filters.Tokens, paging: Paging, /) -> Page[Token]: ...

    def issued_by(self, tenant: str, actor: str, /) -> Sequence[Token]:
        """The active tokens that *actor* issued, newest first."""

    def of_disabled_issuers(self, tenant: str, limit: int, /) -> Sequence[Token]:
        """Return the active, unrotated tokens whose issuer is now disabled."""


class Peppers(Protocol):
    """The ids of the peppers that have been used with this database. Peppers are never stored."""

    def known(self) -> Sequence[str]:
        """Return the pepper ids, oldest first."""

    def add(self, pepper_id: str, /) -> None: ...
    def in_use(self, pepper_id: str, /) -> bool:
        """Whether an active token or an encrypted value depends on the pepper."""
