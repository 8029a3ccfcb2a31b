"""Who is asking. Each door has a type of its own, so crossing doors is a type error."""

from dataclasses import dataclass, field

from oncegate.domain import devices
from oncegate.domain.access import Grant, Permission
from oncegate.domain.errors import Forbidden, InsufficientScope, InvalidToken, Unauthenticated
from oncegate.domain.tokens import Limits

SCHEDULER = "gate:scheduler"


@dataclass(frozen=True, slots=True)
class Origin:
    """Where a request came from, for the audit log."""

    address: str | None = None
    request_id: str | None = None


NOWHERE = Origin()


@dataclass(frozen=True, slots=True)
class ServicePrincipal:
    tenant: str
    account: str
    key_id: str
    scopes: frozenset[str]
    grant: Grant
    limits: Limits
    origin: Origin

    @property
    def actor(self) -> str:
        return f"service:{self.account}"

    def require(self, scope: str) -> None:
        if scope not in self.scopes:
            raise InsufficientScope(f"The token lacks the scope {str(scope)!r}.")


@dataclass(frozen=True, slots=True)
class AdminPrincipal:
    tenant: str
    username: str
    permissions: frozenset[Permission]
    session: bytes = field(repr=False)
    origin: Origin

    @property
    def actor(self) -> str:
        return f"admin:{self.username}"

    def require(self, permission: Permission) -> None:
        if permission not in self.permissions:
            raise Forbidden(f"You lack the permission '{permission}'.")


@dataclass(frozen=True, slots=True)
class DevicePrincipal:
    tenant: str
    device_id: str
    name: str
    username: str | None
    grant: Grant
    credential: bytes = field(repr=False)
    origin: Origin

    @property
    def actor(self) -> str:
        return devices.holder(self.device_id)


@dataclass(frozen=True, slots=True)
class LocalPrincipal:
    """A command or the library. Whoever can open the home may do anything."""

    tenant: str
    actor: str
    origin: Origin = NOWHERE


Staff = AdminPrincipal | LocalPrincipal
Principal = ServicePrincipal | AdminPrincipal | DevicePrincipal | LocalPrincipal


def key_owner(caller: Principal) -> str:
    """Whose idempotency keys these are. Commands and the library share theirs."""
    return "operator" if isinstance(caller, LocalPrincipal) else caller.actor


def require_tenant(caller: Principal, tenant: str) -> None:
    """For a host's own routes. Any tenant's admin can issue a token with any scope."""
    if caller.tenant != tenant:
        raise Unauthenticated if isinstance(caller, AdminPrincipal) else InvalidToken
