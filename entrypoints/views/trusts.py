"""Trusts, and the tokens that they give out."""

from datetime import datetime
from typing import Self

from pydantic import Field

from oncegate.domain.access import trusts
from oncegate.entrypoints.views.access import fields_of
from oncegate.entrypoints.views.base import View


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
