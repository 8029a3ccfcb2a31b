"""People: those who use the console, and the buyers who sign in on paired devices."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import datetime
from typing import Self

from oncegate.domain.access.grants import TOKEN_PERMISSIONS, Grant, Permission, Role
from oncegate.domain.access.principals import PERSON, AdminPrincipal, Origin
from oncegate.domain.errors import Invalid
from oncegate.domain.messages import message
from oncegate.domain.names import TEAM
from oncegate.domain.names import name_key as name_key
from oncegate.domain.secret import Secret
from oncegate.domain.text import label
from oncegate.domain.values import Frozen, Hidden, replace

MIN_PASSWORD = 12
"""The minimum length of a new password, in characters."""
MAX_PASSWORD = 72
"""The maximum length of a password, in bytes of UTF-8. bcrypt reads no more than that."""

SSO = "sso:"
"""The prefix of the user names that single sign-on creates."""
SSO_MARK = " (SSO)"
"""What follows such a person's name on a page, so that they cannot pose as a password account."""

_SSO_NAME = re.compile(rf"{SSO}(.*)~[0-9a-f]{{12}}")


class User(Frozen):
    id: str
    tenant: str
    name: str
    role: Role
    password_hash: Hidden[str | None]
    """The bcrypt hash, or None for a person from single sign-on."""
    permissions: frozenset[Permission]
    created_at: datetime
    enabled: bool = True
    generation: int = 0
    """Each session and access token stores this number, so incrementing it invalidates them all."""
    grant: Grant | None = None
    """The jobs that the user may access. None means all of the tenant's jobs."""
    teams: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        require_permitted(self.role, self.permissions)
        if self.teams and not self.role.uses_console:
            raise Invalid("A buyer cannot be in a team.")

    def acts_as(self, role: Role, generation: int) -> bool:
        return self.enabled and self.role is role and self.generation == generation

    def opens_console(self, generation: int) -> bool:
        return self.role.uses_console and self.acts_as(self.role, generation)

    def set_enabled(self, enabled: bool) -> Self:
        ends_access = self.enabled and not enabled
        return replace(self, enabled=enabled, generation=self.generation + ends_access)

    def set_password(self, password_hash: str) -> Self:
        if self.password_hash is None:
            raise Invalid(
                message("sso_has_no_password", "A person from single sign-on has no password here.")
            )
        return replace(self, password_hash=password_hash, generation=self.generation + 1)

    def as_principal(self, session: bytes, origin: Origin) -> AdminPrincipal:
        access = self.role, self.grant, self.teams
        return AdminPrincipal(self.tenant, self.name, self.permissions, session, origin, *access)


def is_from_sso(name: str) -> bool:
    return _SSO_NAME.fullmatch(name) is not None


def shown_name(actor: str) -> str:
    """A person's actor string or user name, as the console shows it. Other actors are unchanged."""
    name = actor.removeprefix(PERSON)
    if called := _SSO_NAME.fullmatch(name):
        return called[1] + SSO_MARK
    # Without its prefix, a name with a colon could pass for another kind of actor.
    return actor if ":" in name else name


def require_permitted(role: Role, permissions: frozenset[Permission]) -> None:
    if permissions and not role.uses_console:
        raise Invalid("A buyer cannot hold permissions.")
    if permissions & TOKEN_PERMISSIONS and role is not Role.ADMIN:
        raise Invalid("Only an admin can hold token permissions.")


def grant_for(role: Role, named: Grant, all_jobs: bool) -> Grant | None:
    """Validate the grant of a person in *role*. Access to all jobs must be asked for explicitly."""
    names_some = named != Grant()
    if not role.takes_grant:
        if names_some or all_jobs:
            raise Invalid(f"The role '{role}' takes no jobs or groups; viewers and operators do.")
        return None
    if names_some == all_jobs:
        raise Invalid(f"The role '{role}' needs either jobs and groups, or all jobs.")
    return None if all_jobs else named


def team_names(names: Iterable[str]) -> frozenset[str]:
    """Normalize team names. Each may have the `team:` prefix that a job's approval uses."""
    return frozenset(label(name_key(name).removeprefix(TEAM), "A team") for name in names)


def local_name(text: str) -> str:
    """Validate the name of a new password account. Existing accounts may have a reserved prefix."""
    name = label(text, "A user's name")
    for prefix, owner in (SSO, "people from single sign-on"), (TEAM, "teams"):
        if name_key(name).startswith(prefix):
            raise Invalid(f"Names that begin with {prefix!r} are reserved for {owner}.")
    return name


def new_password_fault(password: Secret) -> str | None:
    """Return why *password* cannot be set as a new password, or None if it can."""
    if len(password.value) < MIN_PASSWORD:
        return message(
            "password_short", "A password needs at least %(least)s characters.", least=MIN_PASSWORD
        )
    return password_fault(password)


def password_fault(password: Secret) -> str | None:
    """Return why *password* is invalid, or None.

    The minimum length applies only to new passwords.
    """
    if len(password.raw) > MAX_PASSWORD:
        return message(
            "password_long",
            "That password is too long. There is room for %(most)s English letters, "
            "or fewer of other scripts: %(chinese)s Chinese characters.",
            most=MAX_PASSWORD,
            chinese=MAX_PASSWORD // 3,
        )
    if any(unicodedata.category(char) in ("Cc", "Cs") for char in password.value):
        return message(
            "password_not_text", "A password must be valid text, without control characters."
        )
    return None
