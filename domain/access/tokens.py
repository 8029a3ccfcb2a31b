"""Service tokens."""

import re
from collections.abc import Mapping
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Self

from msgspec import field

from oncegate.domain.access.grants import JOB_SCOPES, Grant, network, within
from oncegate.domain.errors import Conflict, Invalid
from oncegate.domain.messages import message
from oncegate.domain.secret import Secret, base64url
from oncegate.domain.text import label
from oncegate.domain.values import Frozen, replace

DEFAULT_LIFETIME = timedelta(days=90)
USE_RESOLUTION = timedelta(minutes=1)
EXPIRING_WITHIN = timedelta(days=14)
MAX_METADATA_KEYS, MAX_METADATA_VALUE = 20, 500

KEY_ID = re.compile(r"[A-Za-z0-9_-]{22}")
_TOKEN = re.compile(rf"fja_({KEY_ID.pattern})_[A-Za-z0-9_-]{{43}}")
_SOUGHT = re.compile(r"fja_([\w-]{1,22})[\w-]*[.…]*|([\w-]{8,22})", re.ASCII | re.IGNORECASE)


class TokenStatus(StrEnum):
    ACTIVE = "ACTIVE"
    REVOKED = "REVOKED"
    EXPIRED = "EXPIRED"


class Meter(StrEnum):
    """The kinds of request that have separate rate limits."""

    READ = "read"
    TRIGGER = "trigger"
    HOST = "host"


class Limits(Frozen):
    """Rate limits in requests a minute. None means that the gate's setting applies."""

    read: int | None = None
    trigger: int | None = None
    host: int | None = None

    def __post_init__(self) -> None:
        for limit in self.read, self.trigger, self.host:
            # A token that was stored with a limit of another type could not be loaded again.
            if not isinstance(limit, int | None):
                raise Invalid(message("limit_not_whole", "A rate limit must be a whole number."))
            if limit is not None and limit < 1:
                raise Invalid(
                    message("limit_too_low", "A rate limit must be at least 1 request a minute.")
                )

    def of(self, meter: Meter) -> int | None:
        limit: int | None = getattr(self, meter)
        return limit


class Terms(Frozen):
    """What a token allows. Rotation copies the terms to the new token."""

    scopes: frozenset[str]
    grant: Grant
    networks: tuple[str, ...]
    """Each in CIDR notation. If there are none, every address is allowed."""
    limits: Limits
    lifetime: timedelta
    metadata: Mapping[str, str] = field(default_factory=dict)
    """The host application's notes about the token's holder. No rule depends on them."""

    def __post_init__(self) -> None:
        if not self.scopes:
            raise Invalid(message("needs_scope", "A token needs at least one scope."))
        if self.scopes & JOB_SCOPES and not (self.grant.jobs or self.grant.groups):
            raise Invalid(
                message(
                    "needs_grant",
                    "A token with a job or execution scope needs at least one job or group.",
                )
            )


class Token(Frozen):
    key_id: str
    tenant: str
    account: str
    pepper_id: str
    digest: bytes
    terms: Terms
    created_at: datetime
    expires_at: datetime
    revoked_at: datetime | None = None
    last_used_at: datetime | None = None
    predecessor: str | None = None
    successor: str | None = None
    issuers: frozenset[str] = frozenset()
    """The names of the people who issued or rotated this token or any of its predecessors."""
    issued_by: str | None = None
    """The actor who issued this very token, and so has seen its secret."""

    @property
    def prefix(self) -> str:
        return f"fja_{self.key_id[:8]}"

    def status(self, now: datetime) -> TokenStatus:
        if self.active(now):
            return TokenStatus.ACTIVE
        return TokenStatus.EXPIRED if self.revoked_at is None else TokenStatus.REVOKED

    def active(self, now: datetime) -> bool:
        # `revoked_at` is not compared with *now*, so setting the clock back cannot undo a
        # revocation.
        return self.revoked_at is None and now < self.expires_at

    def expiring(self, now: datetime) -> bool:
        """Whether the token expires soon and has not been rotated yet."""
        return self.active(now) and not self.successor and self.expires_at <= now + EXPIRING_WITHIN

    def admits(self, address: str | None, now: datetime) -> bool:
        networks = self.terms.networks
        return self.active(now) and (not networks or within(address, map(network, networks)))

    def should_record_use(self, now: datetime) -> bool:
        return self.last_used_at is None or now - self.last_used_at >= USE_RESOLUTION

    def revoke(self, now: datetime) -> Self:
        return replace(self, revoked_at=self.revoked_at or now)

    def amend(self, terms: Terms, expires_at: datetime, now: datetime) -> Self:
        self._require_current(now)
        return replace(self, terms=terms, expires_at=expires_at)

    def hand_over(self, successor: str, overlap: timedelta | None, now: datetime) -> Self:
        """Record the successor, and revoke this token now, or let it expire within *overlap*."""
        self._require_current(now)
        if overlap is None:
            return replace(self, successor=successor, revoked_at=now)
        return replace(self, successor=successor, expires_at=min(self.expires_at, now + overlap))

    def _require_current(self, now: datetime) -> None:
        if self.successor is not None:
            raise Conflict(
                message(
                    "already_rotated",
                    "The token has already been rotated, into %(successor)s.",
                    successor=self.successor,
                )
            )
        if self.revoked_at is not None:
            raise Conflict(message("token_revoked", "The token is revoked."))
        if not self.active(now):
            raise Conflict(message("token_expired", "The token is expired."))


class IssuedToken(Frozen):
    token: Token
    secret: Secret


def checked_metadata(given: Mapping[str, str]) -> dict[str, str]:
    if len(given) > MAX_METADATA_KEYS:
        raise Invalid(f"A token's metadata may have at most {MAX_METADATA_KEYS} keys.")
    for key, value in given.items():
        if label(key, "A key of metadata") != key:
            raise Invalid(f"The key {key!r} of the metadata begins or ends with a space.")
        if not isinstance(value, str) or len(value) > MAX_METADATA_VALUE:
            raise Invalid(
                f"The metadata's {key!r} must be text of at most {MAX_METADATA_VALUE} characters."
            )
        value.encode()  # Raises for a lone surrogate, which could not be stored.
    return dict(given)


def format_token(entropy: bytes) -> tuple[str, Secret]:
    """Build a token from 48 random bytes, and return its key id and its text."""
    key_id = base64url(entropy[:16])
    return key_id, Secret(f"fja_{key_id}_{base64url(entropy[16:])}")


def start_of_key_id(sought: str) -> str | None:
    """Return the start of a key id if the search text looks like a token's prefix or key id."""
    found = _SOUGHT.fullmatch(sought)
    return (found[1] or found[2]) if found else None


def key_id_of(secret: Secret) -> str | None:
    # Match by length and do not split at "_", which both the key id and the secret may contain.
    found = _TOKEN.fullmatch(secret.value)
    return found[1] if found else None
