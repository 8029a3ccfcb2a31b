"""Credentials, people, tenants and the audit log, as callers see them. None shows a digest."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, Self

from pydantic import Field

from oncegate.domain.access import grants, tokens, trusts
from oncegate.domain.access.devices import DeviceKind, DeviceStatus
from oncegate.domain.access.grants import Permission
from oncegate.domain.people import users
from oncegate.entrypoints.views.base import View
from oncegate.usecases.workers.devices import Binding


def fields_of(terms: tokens.Terms) -> dict[str, Any]:
    """What a token and a trust both show of their terms."""
    return {
        "scopes": sorted(terms.scopes),
        "jobs": sorted(terms.grant.jobs),
        "groups": sorted(terms.grant.groups),
        "allow_ips": list(terms.networks),
        "read_limit": terms.limits.read,
        "trigger_limit": terms.limits.trigger,
        "host_limit": terms.limits.host,
    }


class Token(View):
    key_id: str
    name: str
    """The service account."""
    prefix: str
    status: tokens.TokenStatus
    scopes: list[str]
    jobs: list[str]
    groups: list[str]
    allow_ips: list[str]
    read_limit: int | None
    trigger_limit: int | None
    host_limit: int | None
    created_at: datetime
    expires_at: datetime
    revoked_at: datetime | None
    last_used_at: datetime | None
    successor: str | None
    """The key id that it was rotated into."""
    metadata: dict[str, str] = Field(default_factory=dict)
    """What the host application has noted about its holder."""
    issuer: str | None = None
    """Who issued it, or rotated its predecessor into it, as the audit log names them."""

    @classmethod
    def of(cls, stored: tokens.Token, now: datetime, **more: Any) -> Self:
        return cls.copy_of(
            stored,
            name=stored.account,
            status=stored.status(now),
            **fields_of(stored.terms),
            metadata=dict(stored.terms.metadata),
            issuer=stored.issued_by,
            **more,
        )


class IssuedToken(Token):
    token: str = Field(repr=False)
    """Shown this once."""
    remarks: list[str] = Field(default_factory=list)
    """What is allowed but may be a mistake, such as a granted group that has no job."""

    @classmethod
    def issued(cls, issued: tokens.IssuedToken, remarks: Iterable[str] = ()) -> Self:
        stored, text = issued.token, issued.secret.value
        return cls.of(stored, stored.created_at, token=text, remarks=[*map(str, remarks)])


class User(View):
    name: str
    role: grants.Role
    permissions: list[Permission]
    enabled: bool
    created_at: datetime
    jobs: list[str] = Field(default_factory=list)
    groups: list[str] = Field(default_factory=list)
    all_jobs: bool = False
    """Whether they reach every job of the tenant, as an admin always does."""
    teams: list[str] = Field(default_factory=list)

    @classmethod
    def of(cls, user: users.User, **more: Any) -> Self:
        return cls.copy_of(
            user,
            permissions=sorted(user.permissions),
            jobs=sorted(user.grant.jobs) if user.grant else [],
            groups=sorted(user.grant.groups) if user.grant else [],
            all_jobs=user.role.uses_console and user.grant is None,
            teams=sorted(user.teams),
            **more,
        )


class DisabledUser(User):
    tokens: list[Token]
    """The tokens that they issued, and that worked until now. They have seen each one's secret."""


class Device(View):
    id: str
    name: str
    kind: DeviceKind
    status: DeviceStatus
    enabled: bool
    jobs: list[str]
    groups: list[str]
    labels: list[str]
    """A worker's labels, of which its name is one."""
    username: str | None
    """The buyer that it is bound to."""
    created_at: datetime
    revoked_at: datetime | None
    last_seen_at: datetime | None
    app_version: str | None
    android_version: str | None

    @classmethod
    def of(cls, binding: Binding, **more: Any) -> Self:
        device = binding.device
        return cls.copy_of(
            device,
            jobs=sorted(device.grant.jobs),
            groups=sorted(device.grant.groups),
            labels=sorted(device.labels),
            username=binding.username,
            **more,
        )


class IssuedDevice(Device):
    secret: str = Field(repr=False)
    """Shown this once."""


class AuditEvent(View):
    time: datetime
    action: str
    actor: str
    target: str
    address: str | None
    request_id: str | None
    before: dict[str, Any] | None
    after: dict[str, Any] | None


class Tenant(View):
    name: str


class Starter(View):
    kind: str
    """Such as `token`, `person` or `schedule`. More kinds may be added."""
    name: str
    through: str
    """What lets it start the job, such as `group billing`."""
    id: str | None
    """For a kind whose names are not unique, such as a token's key id."""


class JobAccess(View):
    starters: list[Starter]


class Trust(View):
    id: str
    """It is also the key id of the trust's tokens."""
    name: str
    """The service account."""
    status: trusts.TrustStatus
    issuer: str
    claims: dict[str, list[str]]
    """An ID token must have one of the values of each."""
    pinned_keys: bool
    """Whether its keys came from a file, so that the gate never asks the issuer."""
    scopes: list[str]
    jobs: list[str]
    groups: list[str]
    allow_ips: list[str]
    read_limit: int | None
    trigger_limit: int | None
    host_limit: int | None
    created_at: datetime
    revoked_at: datetime | None
    last_used_at: datetime | None
    """When it last gave out a token."""

    @classmethod
    def of(cls, trust: trusts.Trust) -> Self:
        workload = trust.workload
        return cls.copy_of(
            trust,
            issuer=workload.issuer,
            claims={name: sorted(values) for name, values in workload.claims.items()},
            pinned_keys=workload.keys is not None,
            **fields_of(trust.terms),
        )


class ExchangedToken(View):
    token: str = Field(repr=False)
    """A service token of the trust's account."""
    expires_at: datetime
