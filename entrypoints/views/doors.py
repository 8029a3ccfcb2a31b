"""What only the admin API and the device door answer with."""

from datetime import datetime
from typing import Literal, Self

from pydantic import Field

from oncegate.domain.access.grants import Permission, Role
from oncegate.domain.access.tokens import TokenStatus
from oncegate.domain.jobs.params import Value
from oncegate.domain.people import sessions
from oncegate.domain.runs.executions import Execution, Status
from oncegate.entrypoints.views.base import View


class Admin(View):
    username: str
    tenant: str
    role: Role
    permissions: list[Permission]
    csrf_token: str = Field(repr=False)
    """To send as `X-CSRF-Token` with every write."""


class Options(View):
    """What a form or a filter can offer."""

    scopes: list[str]
    statuses: list[Status]
    token_statuses: list[TokenStatus]
    jobs: list[str]
    groups: list[str]


class Output(View):
    text: str
    offset: int
    """The `offset` to send with the next request."""
    final: bool
    """Whether the execution has ended, so that no more will come."""


class NewSession(View):
    username: str
    session: str = Field(repr=False)
    """The value of the cookie `oncegate_session`. Shown this once."""
    expires_at: datetime


class AccessToken(View):
    access_token: str = Field(repr=False)
    """Shown this once."""
    token_type: Literal["Bearer"] = "Bearer"
    expires_in: int
    """Seconds."""
    expires_at: datetime


class DeviceIdentity(View):
    device_id: str
    name: str
    username: str | None
    """The buyer who is signed in on a paired device."""


class Claim(View):
    """An attempt that a device holds."""

    id: str
    """The execution's id."""
    job_name: str
    params: dict[str, Value]
    """A secret parameter has its real value only in the answer to a claim."""
    attempt: int
    lease_expires_at: datetime
    cancelled: bool
    """Whether someone has asked for it to stop."""

    @classmethod
    def of(cls, held: Execution) -> Self:
        return cls.copy_of(held, lease_expires_at=held.lease_ends_at, cancelled=held.cancelling)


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
