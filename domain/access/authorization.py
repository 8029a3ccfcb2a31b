"""Who may do what. Each action lists who may perform it, and everyone else is refused."""

from enum import Enum
from typing import NoReturn

from oncegate.domain.access.grants import Permission, Role, Scope
from oncegate.domain.access.principals import (
    AdminPrincipal,
    DevicePrincipal,
    HookPrincipal,
    LocalPrincipal,
    Principal,
    ServicePrincipal,
)
from oncegate.domain.errors import Forbidden
from oncegate.domain.messages import message
from oncegate.domain.values import Frozen

ADMINS = frozenset({Role.ADMIN})
OPERATORS = ADMINS | {Role.OPERATOR}
VIEWERS = OPERATORS | {Role.VIEWER}


# Compare by identity, or `Enum` would merge actions with equal rules into aliases.
class Allowed(Frozen, eq=False):
    """Who may perform an action. Commands and the library may always perform it."""

    scope: Scope | None = None
    """A service token with this scope."""
    roles: frozenset[Role] = frozenset()
    """A person in one of these roles."""
    permission: Permission | None = None
    """A permission that a person in one of `roles` needs as well."""
    holders: Permission | None = None
    """A permission that allows the action by itself, whatever the person's role."""
    devices: bool = False
    """A device that is not a worker."""
    workers: bool = False
    hooks: bool = False
    services: bool = False
    """Any service token, whatever its scopes."""
    stops: bool = False
    """Whether it can end access or work. No rate limit refuses a person such a write."""


class Action(Enum):
    READ_JOBS = Allowed(Scope.JOBS_READ, VIEWERS)
    READ_DEFINITIONS = Allowed(roles=VIEWERS)
    START_JOBS = Allowed(Scope.JOBS_TRIGGER, OPERATORS)
    SWITCH_JOBS = Allowed(roles=ADMINS, stops=True)
    PAUSE_JOBS = Allowed(roles=ADMINS, stops=True)
    OVERRIDE_PAUSES = Allowed(roles=ADMINS)
    DEFINE_JOBS = Allowed()
    BACKFILL_JOBS = Allowed(roles=OPERATORS)
    READ_WORKERS = Allowed(roles=ADMINS)

    FOLLOW_EXECUTIONS = Allowed(Scope.EXECUTIONS_READ)
    FOLLOW_OWN_EXECUTIONS = Allowed(Scope.JOBS_TRIGGER)
    READ_EXECUTIONS = Allowed(roles=VIEWERS)
    CANCEL_EXECUTIONS = Allowed(roles=OPERATORS, stops=True)
    DECIDE_APPROVALS = Allowed(roles=OPERATORS)
    REDELIVER = Allowed(roles=OPERATORS)
    CANCEL_OWN_EXECUTIONS = Allowed(Scope.JOBS_TRIGGER)
    WORK_ON_DEVICE = Allowed(devices=True)
    WORK_AS_WORKER = Allowed(workers=True)
    READ_EVIDENCE = Allowed(Scope.EVIDENCE_READ, VIEWERS)

    READ_TOKENS = Allowed(roles=ADMINS, permission=Permission.TOKENS_READ)
    CREATE_TOKENS = Allowed(roles=ADMINS, permission=Permission.TOKENS_CREATE)
    ROTATE_TOKENS = Allowed(roles=ADMINS, permission=Permission.TOKENS_ROTATE)
    REVOKE_TOKENS = Allowed(roles=ADMINS, permission=Permission.TOKENS_REVOKE, stops=True)
    MANAGE_TOKENS = Allowed()

    DELIVER_EVENTS = Allowed(hooks=True)
    READ_HOOKS = Allowed(roles=ADMINS)
    REVOKE_HOOKS = Allowed(roles=ADMINS, stops=True)
    MANAGE_HOOKS = Allowed()

    READ_DEVICES = Allowed(roles=ADMINS)
    REVOKE_DEVICES = Allowed(roles=ADMINS, stops=True)
    MANAGE_DEVICES = Allowed()
    MANAGE_USERS = Allowed()
    USE_OWN_ACCOUNT = Allowed(roles=VIEWERS, stops=True)
    READ_ACCESS = Allowed(roles=ADMINS, permission=Permission.TOKENS_READ)

    READ_AUDIT = Allowed(roles=ADMINS, holders=Permission.AUDIT_READ)
    READ_METRICS = Allowed(Scope.METRICS_READ)
    USE_HOST_ROUTES = Allowed(roles=ADMINS, devices=True, services=True)
    MAINTAIN = Allowed()


def permit(caller: Principal, action: Action) -> None:
    """Raise `Forbidden` unless *caller* may take *action*."""
    allowed = action.value
    match caller:
        case ServicePrincipal():
            if allowed.scope is not None:
                caller.require(allowed.scope)
            permitted = allowed.scope is not None or allowed.services
        case AdminPrincipal():
            permitted = caller.role in allowed.roles or allowed.holders in caller.permissions
            if permitted and allowed.permission is not None:
                caller.require(allowed.permission)
        case DevicePrincipal():
            permitted = allowed.workers if caller.is_worker else allowed.devices
        case HookPrincipal():
            permitted = allowed.hooks
        case LocalPrincipal():
            permitted = True
        case _:
            refuse_unknown(caller)
    if not permitted:
        raise Forbidden(message("not_allowed", "You are not allowed to do that."))


def may(caller: Principal, action: Action) -> bool:
    """Whether *caller* may perform *action*.

    Use it only to decide what to show; a use case must call `authorize`.
    """
    try:
        permit(caller, action)
    except Forbidden:
        return False
    return True


def refuse_unknown(caller: NoReturn) -> NoReturn:
    """Refuse an unknown kind of principal. Like `assert_never`, it also fails the type check."""
    raise Forbidden(message("not_allowed", "You are not allowed to do that."))
