from dataclasses import dataclass
from typing import get_args

import pytest

from oncegate.domain.access.authorization import Action, may, permit
from oncegate.domain.access.grants import TOKEN_PERMISSIONS, Grant, Role, Scope
from oncegate.domain.access.principals import (
    NOWHERE,
    AdminPrincipal,
    DevicePrincipal,
    HookPrincipal,
    LocalPrincipal,
    Principal,
    ServicePrincipal,
)
from oncegate.domain.access.tokens import Limits
from oncegate.domain.errors import Forbidden
from oncegate.domain.values import replace
from oncegate.usecases.access.authentication import refresh
from tests.support.refusals import refused


def service(*scopes):
    return ServicePrincipal("a", "ci", "key", frozenset(scopes), Grant(), Limits(), NOWHERE)


def admin(*permissions):
    return AdminPrincipal("a", "ada", frozenset(permissions), b"", NOWHERE)


DEVICE = DevicePrincipal("a", "id", "till", None, Grant(), b"", NOWHERE)
HOOK = HookPrincipal("a", "id", "shop", "github", 1, NOWHERE)
STRONGEST = [service(*Scope), admin(*TOKEN_PERMISSIONS), DEVICE, HOOK, LocalPrincipal("a", "root")]


@dataclass
class Newcomer:
    tenant: str = "a"


def allowed(caller):
    return {action.name for action in Action if may(caller, action)}


def test_every_kind_of_principal_is_handled():
    assert {type(each) for each in STRONGEST} == set(get_args(Principal))
    assert all(map(allowed, STRONGEST))


def test_an_unknown_kind_of_principal_may_do_nothing():
    assert allowed(Newcomer()) == set()
    with refused(Forbidden, "You are not allowed to do that."):
        refresh(None, Newcomer())


def test_one_in_the_wrong_role_is_not_told_that_a_permission_would_help():
    with refused(Forbidden, "You are not allowed to do that."):
        permit(replace(admin(), role=Role.OPERATOR), Action.READ_TOKENS)


@pytest.mark.parametrize(
    ("caller", "actions"),
    [
        (service(), ""),
        (service("jobs:read"), "READ_JOBS"),
        (service("jobs:trigger"), "START_JOBS FOLLOW_OWN_EXECUTIONS CANCEL_OWN_EXECUTIONS"),
        (service("executions:read"), "FOLLOW_EXECUTIONS"),
        (service("metrics:read"), "READ_METRICS"),
        (DEVICE, "WORK_ON_DEVICE"),
    ],
)
def test_a_credential_allows_exactly_its_own_actions(caller, actions):
    assert allowed(caller) == {*actions.split(), "USE_HOST_ROUTES"}


@pytest.mark.parametrize("verb", ["read", "create", "rotate", "revoke"])
def test_a_token_permission_adds_one_action(verb):
    added = allowed(admin(f"tokens:{verb}")) ^ allowed(admin())
    assert added - {"READ_ACCESS"} == {f"{verb.upper()}_TOKENS"}
    assert ("READ_ACCESS" in added) == (verb == "read")


def test_a_hook_may_only_deliver():
    assert allowed(HOOK) == {"DELIVER_EVENTS"}
    assert HOOK.actor == "hook:shop"
    with refused(Forbidden, "You are not allowed to do that."):
        permit(HOOK, Action.READ_JOBS)


def test_nothing_is_defined_or_enrolled_over_http():
    local_only = {action.name for action in Action}.difference(*map(allowed, STRONGEST[:-1]))
    assert local_only >= {"DEFINE_JOBS", "MANAGE_USERS", "MANAGE_DEVICES", "MAINTAIN"}
