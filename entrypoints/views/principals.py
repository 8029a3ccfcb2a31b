"""Who a guard let in, as a host's handler sees it: names and scopes, and no part of a secret."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True, kw_only=True)
class ServicePrincipal:
    tenant: str
    account: str
    """The token's name, which outlasts a rotation."""
    key_id: str
    scopes: frozenset[str]
    metadata: Mapping[str, str] = field(default_factory=dict, hash=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class AdminPrincipal:
    tenant: str
    username: str
    permissions: frozenset[str]


@dataclass(frozen=True, slots=True, kw_only=True)
class DevicePrincipal:
    tenant: str
    device_id: str
    name: str
    username: str | None
    """The buyer who is signed in on a paired device."""
