"""A person's second factor: the codes of an authenticator app, and recovery codes."""

import base64
import re
import unicodedata
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from typing import Self

from oncegate.domain.errors import RateLimited
from oncegate.domain.secret import Secret
from oncegate.domain.values import Frozen, Hidden, replace

STEP = timedelta(seconds=30)
"""The TOTP time step (RFC 6238): an app shows a new code at this interval."""
RECOVERY_CODES = 10

FREE_TRIES = 5
FIRST_PAUSE, LONGEST_PAUSE = timedelta(seconds=30), timedelta(hours=1)


class SecondFactor(Frozen):
    """The state of a person's second factor. The TOTP secret is stored separately, encrypted."""

    user_id: str
    tenant: str
    enrolled_at: datetime
    last_step: int
    """The time step of the last accepted code.

    Codes up to that step are refused, to stop replays.
    """
    recovery_digests: Hidden[frozenset[str]]
    """The digests of the recovery codes that are still unused."""
    wrong_codes: int = 0
    """How many wrong codes have been tried since the last right one."""
    paused_until: datetime | None = None

    def require_unpaused(self, now: datetime) -> None:
        if self.paused_until is not None and now < self.paused_until:
            raise RateLimited((self.paused_until - now).total_seconds())

    def use_step(self, step: int) -> Self:
        return replace(self, last_step=step, wrong_codes=0, paused_until=None)

    def use_recovery_code(self, digest: str) -> Self:
        unused = self.recovery_digests - {digest}
        return replace(self, recovery_digests=unused, wrong_codes=0, paused_until=None)

    def count_wrong_code(self, now: datetime) -> Self:
        """Count a wrong code.

        From the `FREE_TRIES`th on, each starts a lockout twice as long as the last.
        """
        wrong = self.wrong_codes + 1
        if wrong < FREE_TRIES:
            return replace(self, wrong_codes=wrong)
        pause = min(FIRST_PAUSE * 2 ** min(wrong - FREE_TRIES, 10), LONGEST_PAUSE)
        return replace(self, wrong_codes=wrong, paused_until=now + pause)


def acceptable_steps(now: datetime, after: int = -1) -> list[int]:
    """Return the current time step and its neighbours, which allow for slow typing and clock drift.

    The latest comes first, so that a code that is valid in two steps cannot be used twice.
    """
    present = int(now.timestamp() // STEP.total_seconds())
    return [step for step in (present + 1, present, present - 1) if step > after]


def normalized(code: Secret) -> Secret:
    """Drop spaces and dashes from a typed code, and fold capitals and full-width forms."""
    return Secret(re.sub(r"[\s-]", "", unicodedata.normalize("NFKC", code.value)).lower())


def new_recovery_codes(random: Callable[[int], bytes]) -> list[Secret]:
    """Generate recovery codes. Each has 120 random bits, so an unsalted hash protects it."""
    texts = (base64.b32encode(random(15)).decode() for _ in range(RECOVERY_CODES))
    return [Secret("-".join(re.findall("....", text.lower()))) for text in texts]


def recovery_digest(code: Secret) -> str:
    return normalized(code).sha256.hex()


def recovery_digests(codes: Iterable[Secret]) -> frozenset[str]:
    return frozenset(map(recovery_digest, codes))
