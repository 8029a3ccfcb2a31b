"""Single sign-on: the operator's rules for who gets which role, and a person's identity."""

import hashlib
import json
import re
from collections.abc import Iterator
from datetime import timedelta
from enum import StrEnum
from typing import Self

from oncegate.domain.access.grants import Grant, Permission, Role
from oncegate.domain.access.id_tokens import IdToken, IssuerUnavailable, LoggedRefusal
from oncegate.domain.errors import Forbidden, Invalid, InvalidCredentials
from oncegate.domain.jobs.targets import Setting
from oncegate.domain.messages import message
from oncegate.domain.people.users import SSO, User, require_permitted
from oncegate.domain.values import Frozen, replace

ATTEMPT_LIFETIME = timedelta(minutes=10)

_UNFIT_FOR_A_NAME = re.compile(r"[^\w.@+-]+")


class AttemptInvalid(LoggedRefusal, InvalidCredentials):
    detail = message(
        "sso_attempt_invalid",
        "That sign-in has expired, or was begun in another browser; start again.",
    )


class NotConfirmed(InvalidCredentials):
    detail = message("sso_not_confirmed", "The identity provider did not confirm who you are.")


class NotAdmitted(LoggedRefusal, Forbidden):
    detail = message("sso_not_admitted", "You have no access here; ask an administrator.")


class ClaimWithheld(LoggedRefusal, Forbidden):
    def __init__(self, claim: str) -> None:
        detail = message(
            "sso_claim_withheld",
            "The identity provider left out your %(claim)s, as it does when there are too many; "
            "ask an administrator.",
            claim=repr(claim),
        )
        super().__init__(f"withheld:{claim}", detail)


class Denial(StrEnum):
    """Why a person whom the provider has confirmed is not admitted."""

    NO_RULE = "no_rule"
    DISABLED = "disabled"
    NAME_TAKEN = "name_taken"


class PasswordsOff(Forbidden):
    detail = message("sso_passwords_off", "Passwords are switched off; use single sign-on.")


class ProviderUnavailable(IssuerUnavailable):
    detail = message(
        "sso_provider_unavailable",
        "The identity provider cannot be reached; try again in a minute.",
    )


class RoleRule(Frozen):
    """People whose *claim* is or holds *value* get this access."""

    claim: str
    value: str
    tenant: str
    role: Role
    grant: Grant | None
    permissions: frozenset[Permission]
    teams: frozenset[str]
    also: bool = False
    """Whether this rule adds its teams and jobs to an earlier rule that also matches."""

    def __post_init__(self) -> None:
        if not self.role.uses_console:
            raise Invalid("A buyer cannot use single sign-on.")
        require_permitted(self.role, self.permissions)

    def is_answered_by(self, token: IdToken) -> bool:
        """Whether the ID token itself has the claims that this rule needs."""
        needed = ("email", "email_verified") if self.claim == "email" else (self.claim,)
        return all(map(token.values, needed))

    def matches(self, token: IdToken) -> bool:
        # Use the ID token or the userinfo, never a mix: `email_verified` vouches only for the
        # address in the same source.
        if not self.is_answered_by(token):
            token = replace(token, claims=token.userinfo)
        # Require a verified address, because many providers let a person enter any address.
        if self.claim == "email" and "true" not in token.values("email_verified"):
            return False
        return self.value in token.values(self.claim)

    def plus(self, other: Self) -> Self:
        """Add the teams and jobs of *other*.

        A viewer rule's jobs are not added to an operator's.
        """
        grant = self.grant
        if grant is not None and (self.role is Role.VIEWER or other.role is not Role.VIEWER):
            added = other.grant
            grant = added and Grant(grant.jobs | added.jobs, grant.groups | added.groups)
        return replace(self, grant=grant, teams=self.teams | other.teams)

    @property
    def access(self) -> tuple[object, ...]:
        """The tenant, role, grant, permissions and teams that the rule gives, as JSON values."""
        grant = self.grant and (sorted(self.grant.jobs), sorted(self.grant.groups))
        return self.tenant, self.role, grant, sorted(self.permissions), sorted(self.teams)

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


class SingleSignOn(Frozen):
    issuer: str
    client_id: str
    client_secret: Setting | None
    rules: tuple[RoleRule, ...]
    scopes: tuple[str, ...]
    passwords: bool

    def decisions(self) -> list[bytes]:
        """Return a digest for each rule, which changes if an edit could change a matching person's
        access.

        It covers the conditions of this and all earlier rules, and the access that this rule and
        its additions give. While a person's stored digest is in the list, their access is up to
        date.
        """
        digest, decisions = hashlib.sha256(_encoded(self.issuer, self.client_id)), []
        for index, rule in enumerate(self.rules):
            digest.update(_encoded(rule.claim, rule.value))
            added = ((each.claim, each.value, each.access) for each in self._additions(index))
            access = _encoded(*rule.access, *added)
            decisions.append(hashlib.sha256(digest.digest() + access).digest())
        return decisions

    def decide(self, token: IdToken) -> tuple[bytes, RoleRule] | None:
        """Return the first matching rule's digest, and the rule with its additions merged."""
        if (index := self._first_match(token)) is None:
            return None
        rule = self.rules[index]
        for addition in self._additions(index):
            if addition.matches(token):
                rule = rule.plus(addition)
        return self.decisions()[index], rule

    def absent_claims(self, token: IdToken) -> list[str]:
        """The claims that could change the decision, and that the ID token lacks."""
        index = self._first_match(token)
        rules = self.rules if index is None else (*self.rules[:index], *self._additions(index))
        return sorted({rule.claim for rule in rules if not rule.is_answered_by(token)})

    def require_not_withheld(self, token: IdToken) -> None:
        """Refuse the sign-in if the provider left out a claim that could change the person's role.

        For a person in over 200 groups, Entra ID lists `groups` in `_claim_names` and omits its
        values.
        """
        withheld = token.claims.get("_claim_names")
        for claim in self.absent_claims(token):
            if isinstance(withheld, dict) and claim in withheld and claim not in token.userinfo:
                raise ClaimWithheld(claim)

    def _first_match(self, token: IdToken) -> int | None:
        return next((index for index, rule in enumerate(self.rules) if rule.matches(token)), None)

    def _additions(self, index: int) -> Iterator[RoleRule]:
        tenant = self.rules[index].tenant
        return (rule for rule in self.rules[index + 1 :] if rule.also and rule.tenant == tenant)


class Identity(Frozen):
    issuer: str
    subject: str
    user_id: str
    decision: bytes | None
    """Which of `SingleSignOn.decisions` gave the person their access. None if they have none."""


def user_name(token: IdToken) -> str:
    """Build a user name from the person's display name and a digest of their issuer and subject.

    People can choose their display name, so without the digest one could pose as a job's approver.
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
    """Return the user with no permissions, teams or jobs, and with their sessions invalidated."""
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
