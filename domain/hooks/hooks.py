"""Hooks: addresses to which another system posts its events, each with a shared secret."""

import base64
import re
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Self

from oncegate.domain.errors import Conflict, Invalid
from oncegate.domain.secret import Secret
from oncegate.domain.values import Frozen, replace

ID = re.compile(r"[0-9a-f]{32}")
MIN_SECRET, MAX_SECRET = 16, 1000


class HookStatus(StrEnum):
    ACTIVE = "ACTIVE"
    REVOKED = "REVOKED"


class Hook(Frozen):
    id: str
    tenant: str
    name: str
    provider: str
    created_at: datetime
    generation: int = 1
    """The version number of the newest secret, which each rotation increments."""
    overlap_ends_at: datetime | None = None
    """The previous secret is also accepted until this time."""
    revoked_at: datetime | None = None
    wrong_proofs: int = 0
    busy_answers: int = 0
    last_wrong_proof_at: datetime | None = None

    @property
    def path(self) -> str:
        return f"/hooks/{self.id}"

    @property
    def status(self) -> HookStatus:
        return HookStatus.REVOKED if self.revoked_at else HookStatus.ACTIVE

    def accepts(self, generation: int, now: datetime) -> bool:
        """Whether the secret of this *generation* is valid at *now*."""
        overlaps = self.overlap_ends_at is not None and now < self.overlap_ends_at
        oldest = self.generation - 1 if overlaps else self.generation
        return self.revoked_at is None and oldest <= generation <= self.generation

    def rotate(self, overlap: timedelta | None, now: datetime) -> Self:
        if self.revoked_at is not None:
            raise Conflict("The hook has been revoked; create a new one with the same name.")
        ends_at = None if overlap is None else now + overlap
        return replace(self, generation=self.generation + 1, overlap_ends_at=ends_at)

    def revoke(self, now: datetime) -> Self:
        return replace(self, revoked_at=self.revoked_at or now, overlap_ends_at=None)


def format_secret(entropy: bytes) -> Secret:
    """Format a secret as Standard Webhooks requires. Other senders treat it as opaque text."""
    return Secret(f"whsec_{base64.b64encode(entropy).decode()}")


def given_secret(secret: Secret) -> Secret:
    """Trim and validate a secret that the sender or the operator chose."""
    text = secret.value.strip()
    if not (MIN_SECRET <= len(text) <= MAX_SECRET and text.isprintable()):
        raise Invalid(f"A hook's secret is one line of {MIN_SECRET} to {MAX_SECRET} characters.")
    return Secret(text)
