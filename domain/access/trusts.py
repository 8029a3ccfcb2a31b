"""Trusts: a pipeline shows its platform's ID token, and gets a short service token for it."""

import base64
import re
from collections.abc import Collection, Mapping
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Self

from oncegate.domain.access.grants import network, within
from oncegate.domain.access.id_tokens import MAX_SUBJECT, IdToken, issuer_url
from oncegate.domain.access.tokens import Terms, format_token
from oncegate.domain.errors import Invalid
from oncegate.domain.secret import Secret
from oncegate.domain.text import label
from oncegate.domain.values import Frozen, Hidden, replace

TOKEN_LIFETIME = timedelta(minutes=15)

_NOT_IDENTIFYING = frozenset({"iss", "aud", "exp", "nbf", "iat"})
_PULL_REQUEST_EVENTS = {
    "event_name": re.compile(r"pull_request.*"),  # GitHub, which has four such events
    "pipeline_source": re.compile(r"merge_request_event|external_pull_request_event"),  # GitLab
}
_CLAIMS_OF_THE_REF = frozenset({"ref", "ref_path", "ref_protected", "sub"})


class Platform(Frozen):
    """A code hosting platform.

    A trust must match one of its `ids` claims, because a stranger can register a repository name
    that was given up.
    """

    name: str
    issuer: str
    known_issuers: re.Pattern[str]
    ids: tuple[str, ...]


GITHUB = Platform(
    "GitHub",
    "https://token.actions.githubusercontent.com",
    re.compile(
        r"https://token\.actions\.(githubusercontent|[^/]+\.ghe)\.com\b.*|.*/_services/token"
    ),
    ("repository_id", "repository_owner_id"),
)
GITLAB = Platform(
    "GitLab",
    "https://gitlab.com",
    re.compile(r"https://gitlab\..*"),
    ("project_id", "namespace_id"),
)


class TrustStatus(StrEnum):
    ACTIVE = "ACTIVE"
    REVOKED = "REVOKED"


class Workload(Frozen):
    """The issuer and the claims that an ID token must have to be accepted by a trust."""

    issuer: str
    claims: Mapping[str, frozenset[str]]
    """The accepted values of each claim. A token must match every claim."""
    keys: Hidden[str | None] = None
    """The issuer's public keys as a JWK Set. If None, the gate fetches them from the issuer."""

    @classmethod
    def of(
        cls,
        issuer: str | None,
        platform: Platform | None,
        claims: Mapping[str, Collection[str]],
        keys: str | None,
    ) -> Self:
        if issuer is None and platform is not None:
            issuer = platform.issuer
        if issuer is None:
            raise Invalid("A trust needs an issuer: its URL, or GitHub or GitLab.")
        issuer = issuer_url(issuer)
        bound = {label(name, "A claim's name"): _values(name, claims[name]) for name in claims}
        if not bound:
            raise Invalid("A trust needs a claim, or it would accept everyone at its issuer.")
        for name in sorted(bound.keys() & _NOT_IDENTIFYING):
            raise Invalid(f"The gate checks the claim {name!r} itself; leave it out.")
        for each in GITHUB, GITLAB:
            if each is platform or each.known_issuers.fullmatch(issuer.lower().rstrip("/")):
                _require_id(each, bound)
        return cls(issuer, bound, keys)

    def mismatch(self, token: IdToken) -> str | None:
        """Return the name of a claim that disqualifies *token*, or None. It checks no signature."""
        if token.issuer != self.issuer:
            return "iss"
        for name, wanted in self.claims.items():
            if not wanted & token.values(name):
                return name
        # Refuse pull requests unless the trust names the event: they run unreviewed code under the
        # repository's own ids.
        for name, events in _PULL_REQUEST_EVENTS.items():
            if name not in self.claims and any(map(events.fullmatch, token.values(name))):
                return name
        # Refuse a child pipeline too, unless its ref is protected: GitLab does not say whether a
        # merge request started it.
        is_child = "parent_pipeline" in token.values("pipeline_source")
        if is_child and "pipeline_source" not in self.claims and not self._binds_protected(token):
            return "pipeline_source"
        return None

    def _binds_protected(self, token: IdToken) -> bool:
        """Whether the trust names the token's ref, and that ref is protected."""
        names_ref = not _CLAIMS_OF_THE_REF.isdisjoint(self.claims)
        return names_ref and "true" in token.values("ref_protected")


class Trust(Frozen):
    id: str
    """Also the key id of every token that it issues, so they share rate limits and revocation."""
    tenant: str
    name: str
    workload: Workload
    terms: Terms
    created_at: datetime
    revoked_at: datetime | None = None
    last_used_at: datetime | None = None

    @property
    def status(self) -> TrustStatus:
        return TrustStatus.ACTIVE if self.revoked_at is None else TrustStatus.REVOKED

    def admits(self, address: str | None) -> bool:
        networks = self.terms.networks
        return self.revoked_at is None and (not networks or within(address, map(network, networks)))

    def new_token(self, entropy: bytes) -> Secret:
        """Build the text of a short-lived token from 32 random bytes."""
        return format_token(base64.urlsafe_b64decode(f"{self.id}==") + entropy)[1]

    def revoke(self, now: datetime) -> Self:
        return replace(self, revoked_at=self.revoked_at or now)


class TrustToken(Frozen):
    digest: bytes
    trust_id: str
    expires_at: datetime


def _values(claim: str, given: Collection[str]) -> frozenset[str]:
    values = frozenset(value.strip() for value in given)
    if not values or not all(0 < len(v) <= MAX_SUBJECT and v.isprintable() for v in values):
        raise Invalid(
            f"The claim {claim!r} needs a value of 1 to {MAX_SUBJECT} printable characters."
        )
    return values


def _require_id(platform: Platform, claims: Mapping[str, frozenset[str]]) -> None:
    ids = [value for name in platform.ids for value in claims.get(name, ())]
    if not ids or not all(value.isascii() and value.isdecimal() for value in ids):
        raise Invalid(
            f"A trust for {platform.name} needs the claim {' or '.join(platform.ids)} with a "
            "number, because anyone can register a name there once it is released."
        )
