"""People: admins, and the buyers who sign in on paired devices."""

import unicodedata
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from typing import Self

from oncegate.domain.access import Permission
from oncegate.domain.errors import Invalid
from oncegate.domain.messages import message
from oncegate.domain.secret import Secret

MIN_PASSWORD, MAX_PASSWORD = 12, 72


class Role(StrEnum):
    ADMIN = "admin"
    BUYER = "buyer"


@dataclass(frozen=True, slots=True)
class User:
    id: str
    tenant: str
    name: str
    role: Role
    password_hash: str = field(repr=False)
    permissions: frozenset[Permission]
    created_at: datetime
    enabled: bool = True
    generation: int = 0
    """Sessions and access tokens record it. Raising it ends them all, for good."""

    def __post_init__(self) -> None:
        if self.permissions and self.role is not Role.ADMIN:
            raise Invalid("Only an admin can hold permissions.")

    def acts_as(self, role: Role, generation: int) -> bool:
        return self.enabled and self.role is role and self.generation == generation

    def set_enabled(self, enabled: bool) -> Self:
        ends_access = self.enabled and not enabled
        return replace(self, enabled=enabled, generation=self.generation + ends_access)

    def set_password(self, password_hash: str) -> Self:
        return replace(self, password_hash=password_hash, generation=self.generation + 1)


def name_key(name: str) -> str:
    """Names that read alike are one name."""
    return unicodedata.normalize("NFKC", name.strip()).casefold()


def password_fault(password: Secret) -> str | None:
    """Why this cannot be a password. The upper bounds are bcrypt's."""
    if not MIN_PASSWORD <= len(password.raw) <= MAX_PASSWORD:
        return message(
            "password_length",
            "A password must be %(least)s to %(most)s bytes long in UTF-8.",
            least=MIN_PASSWORD,
            most=MAX_PASSWORD,
        )
    if any(unicodedata.category(char) in ("Cc", "Cs") for char in password.value):
        return message(
            "password_not_text", "A password must be valid text, without control characters."
        )
    return None
