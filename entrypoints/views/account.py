"""What people see of their own sessions and second factor."""

from datetime import datetime
from typing import Self

from pydantic import Field

from oncegate.domain.people import sessions
from oncegate.entrypoints.views.base import View


class Session(View):
    id: str
    current: bool
    """Whether this request was made with it."""
    address: str | None
    """Where the person signed in from."""
    user_agent: str | None
    started_at: datetime
    last_active_at: datetime
    """It is recorded at most once a minute."""
    expires_at: datetime

    @classmethod
    def of(cls, session: sessions.Session, current: bytes) -> Self:
        return cls.copy_of(
            session, current=session.digest == current, last_active_at=session.idle_since
        )


class SecondFactor(View):
    enrolled_at: datetime | None
    """Null if the person has no second factor."""
    recovery_codes_left: int
    required: bool


class Enrolment(View):
    secret: str = Field(repr=False)
    """The key for an authenticator app, in base32."""
    uri: str = Field(repr=False)
    """The same as an `otpauth` URI, for a QR code."""
    ticket: str = Field(repr=False)
    """To send back with the app's first code, from this session and within 15 minutes."""


class RecoveryCodes(View):
    recovery_codes: list[str] = Field(repr=False)
    """Shown this once. Each can take the place of a code, one time."""
