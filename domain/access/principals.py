"""Authenticated callers. Each door has its own type, so using the wrong one is a type error."""

from collections.abc import Mapping

from msgspec import field

from oncegate.domain.access import devices
from oncegate.domain.access.grants import Grant, Permission, Role
from oncegate.domain.access.tokens import Limits
from oncegate.domain.errors import Forbidden, InsufficientScope, InvalidToken, Unauthenticated
from oncegate.domain.messages import message
from oncegate.domain.runs.causes import Cause
from oncegate.domain.values import Frozen, Hidden

SCHEDULER = "gate:scheduler"

PERSON = "admin:"
"""The prefix of the actor string of a signed-in person, whatever their role."""


class Origin(Frozen):
    """Where a request came from, for the audit log."""

    address: str | None = None
    request_id: str | None = None


NOWHERE = Origin()


class ServicePrincipal(Frozen):
    tenant: str
    account: str
    key_id: str
    scopes: frozenset[str]
    grant: Grant
    limits: Limits
    origin: Origin
    issuers: frozenset[str] = frozenset()
    """The people who issued or rotated the token. They may not approve what it starts."""
    metadata: Mapping[str, str] = field(default_factory=dict)
    cause: Cause = Cause.TOKEN
    """The cause that is recorded on the executions that this caller starts."""
    exchanged: Hidden[bytes | None] = None
    """The token's digest, if it is a short-lived token that the trust `key_id` issued."""

    @property
    def actor(self) -> str:
        return f"service:{self.account}"

    def require(self, scope: str) -> None:
        if scope not in self.scopes:
            raise InsufficientScope(
                message(
                    "lacks_scope", "The token lacks the scope %(scope)s.", scope=repr(str(scope))
                )
            )


class AdminPrincipal(Frozen):
    """A person at the admin door: an admin, an operator or a viewer."""

    tenant: str
    username: str
    permissions: frozenset[Permission]
    session: Hidden[bytes]
    origin: Origin
    role: Role = Role.ADMIN
    grant: Grant | None = None
    """The jobs that the person may access. None means all of the tenant's jobs."""
    teams: frozenset[str] = frozenset()

    @property
    def actor(self) -> str:
        return PERSON + self.username

    def require(self, permission: Permission) -> None:
        if permission not in self.permissions:
            raise Forbidden(
                message(
                    "lacks_permission",
                    "You lack the permission %(permission)s.",
                    permission=f"'{permission}'",
                )
            )


class DevicePrincipal(Frozen):
    tenant: str
    device_id: str
    name: str
    username: str | None
    grant: Grant
    credential: Hidden[bytes]
    origin: Origin
    labels: frozenset[str] = frozenset()

    @property
    def is_worker(self) -> bool:
        """Only a worker has labels, and it has at least its name."""
        return bool(self.labels)

    @property
    def actor(self) -> str:
        return devices.holder(self.device_id)


class HookPrincipal(Frozen):
    """The sender of an incoming webhook. Its grant is empty, because jobs subscribe to the hook."""

    tenant: str
    hook_id: str
    name: str
    provider: str
    generation: int
    """The generation of the hook's secret with which the request was authenticated."""
    origin: Origin
    grant: Grant = field(default_factory=Grant)

    @property
    def actor(self) -> str:
        return f"hook:{self.name}"


class LocalPrincipal(Frozen):
    """A command or the library. Anyone with access to the home folder may perform any action."""

    tenant: str
    actor: str
    origin: Origin = NOWHERE
    cause: Cause = Cause.LIBRARY
    """The cause that is recorded on the executions that it starts: `command` or `library`."""
    grant: None = None


Staff = AdminPrincipal | LocalPrincipal
Principal = ServicePrincipal | AdminPrincipal | DevicePrincipal | HookPrincipal | LocalPrincipal


def covers(caller: Principal, job: str, group: str) -> bool:
    return caller.grant is None or caller.grant.covers(job, group)


def people_behind(caller: Principal) -> frozenset[str]:
    """Return the people responsible for *caller*'s requests: the user, or a token's issuers."""
    if isinstance(caller, AdminPrincipal):
        return frozenset({caller.username})
    return caller.issuers if isinstance(caller, ServicePrincipal) else frozenset()


def key_owner(caller: Principal) -> str:
    """Return the namespace of *caller*'s idempotency keys. Commands and the library share one."""
    return "operator" if isinstance(caller, LocalPrincipal) else caller.actor


def require_tenant(caller: Principal, tenant: str) -> None:
    """Refuse a caller from another tenant on one of the host application's routes.

    A scope check alone is not enough, because any tenant's admin can issue a token with any scope.
    """
    if caller.tenant != tenant:
        raise Unauthenticated if isinstance(caller, AdminPrincipal) else InvalidToken
