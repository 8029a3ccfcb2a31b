"""Single sign-on: the operator's rules for who gets which role, and a person's identity."""

import hashlib
import json
import re
from dataclasses import dataclass, replace
from datetime import timedelta

from oncegate.domain.access import Grant, Permission
from oncegate.domain.errors import Forbidden, Invalid, InvalidCredentials
from oncegate.domain.id_tokens import IdToken, IssuerUnavailable
from oncegate.domain.messages import message
from oncegate.domain.targets import Setting
from oncegate.domain.users import SSO, Role, User, require_permitted

ATTEMPT_LIFETIME = timedelta(minutes=10)

_UNFIT_FOR_A_NAME = re.compile(r"[^\w.@+-]+")


class AttemptInvalid(InvalidCredentials):
    detail = message(
        "sso_attempt_invalid",
        "That sign-in has expired, or was begun in another browser or tab; start again.",
    )


class NotConfirmed(InvalidCredentials):
    detail = message("sso_not_confirmed", "The identity provider did not confirm who you are.")


class NotAdmitted(Forbidden):
    detail = message("sso_not_admitted", "You have no access here; ask an administrator.")


class PasswordsOff(Forbidden):
    detail = message("sso_passwords_off", "Passwords are switched off; use single sign-on.")


class ProviderUnavailable(IssuerUnavailable):
    detail = message(
        "sso_provider_unavailable",
        "The identity provider cannot be reached; try again in a minute.",
    )


@dataclass(frozen=True, slots=True)
class RoleRule:
    """People whose *claim* is or holds *value* get this access."""

    claim: str
    value: str
    tenant: str
    role: Role
    grant: Grant | None
    permissions: frozenset[Permission]
    teams: frozenset[str]

    def __post_init__(self) -> None:
        if not self.role.uses_console:
            raise Invalid("A buyer cannot use single sign-on.")
        require_permitted(self.role, self.permissions)

    def matches(self, token: IdToken) -> bool:
        # Many providers let a person enter any address.
        if self.claim == "email" and "true" not in token.values("email_verified"):
            return False
        return self.value in token.values(self.claim)

    def given_to(self, user: User) -> User:
        return replace(
            user,
            tenant=self.tenant,
            role=self.role,
            grant=self.grant,
            permissions=self.permissions,
            teams=self.teams,
            generation=user.generation + (user.tenant != self.tenant),
        )


@dataclass(frozen=True, slots=True)
class SingleSignOn:
    issuer: str
    client_id: str
    client_secret: Setting | None
    rules: tuple[RoleRule, ...]
    scopes: tuple[str, ...]
    passwords: bool

    def decisions(self) -> dict[bytes, RoleRule]:
        """The rules in order, each under a digest of all that makes it the first to match.

        While a person's digest is among these, the settings would give them the same access again.
        """
        digest, decisions = hashlib.sha256(_encoded(self.issuer, self.client_id)), {}
        for rule in self.rules:
            digest.update(_encoded(rule.claim, rule.value))
            grant = rule.grant and (sorted(rule.grant.jobs), sorted(rule.grant.groups))
            access = rule.tenant, rule.role, grant, sorted(rule.permissions), sorted(rule.teams)
            decisions[hashlib.sha256(digest.digest() + _encoded(*access)).digest()] = rule
        return decisions

    def decide(self, token: IdToken) -> tuple[bytes, RoleRule] | None:
        return next((each for each in self.decisions().items() if each[1].matches(token)), None)


@dataclass(frozen=True, slots=True)
class Identity:
    issuer: str
    subject: str
    user_id: str
    decision: bytes | None
    """Which of `SingleSignOn.decisions` gave the person their access. None if they have none."""


def user_name(token: IdToken) -> str:
    """People may choose what they are called, so the name ends in a digest of who they are.

    No one can thus take a name that a job lists as an approver.
    """
    called = next(
        name
        for claim in ("preferred_username", "email", "sub")
        for name in sorted(token.values(claim))
        if name
    )
    digest = hashlib.sha256(_encoded(token.issuer, token.subject)).hexdigest()
    return f"{SSO}{_UNFIT_FOR_A_NAME.sub('-', called)[:60]}~{digest[:12]}"


def without_access(user: User) -> User:
    """Their sessions end, and they are in no team and see no job."""
    return replace(
        user,
        role=Role.VIEWER,
        grant=Grant(),
        permissions=frozenset(),
        teams=frozenset(),
        generation=user.generation + 1,
    )


def _encoded(*values: object) -> bytes:
    return json.dumps(values).encode()
