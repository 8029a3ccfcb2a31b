import pytest
from rich.pretty import pretty_repr

from oncegate.domain.access.id_tokens import IdToken
from oncegate.domain.access.principals import AdminPrincipal, DevicePrincipal, ServicePrincipal
from oncegate.domain.access.tokens import Limits
from oncegate.domain.access.trusts import Workload
from oncegate.domain.errors import Invalid
from oncegate.domain.hooks.hook_plans import PlannedStart
from oncegate.domain.hooks.providers.base import HookEvent, Post
from oncegate.domain.jobs.params import PatternCheck
from oncegate.domain.people.second_factors import SecondFactor
from oncegate.domain.people.users import User
from oncegate.domain.runs.causes import Start
from oncegate.domain.runs.executions import Outcome
from oncegate.domain.runs.idempotency import TriggerRequest
from oncegate.domain.runs.output import Excerpt
from oncegate.domain.secret import Secret
from oncegate.domain.values import replace
from oncegate.entrypoints.runtime import Setup
from oncegate.ports.runner import Task

SECRET_FIELDS = {
    AdminPrincipal: "session",
    DevicePrincipal: "credential",
    Excerpt: "data",
    HookEvent: "data",
    IdToken: "claims userinfo",
    Outcome: "whole_result",
    PatternCheck: "text",
    PlannedStart: "params",
    Post: "headers body",
    SecondFactor: "recovery_digests",
    Secret: "value",
    ServicePrincipal: "exchanged",
    Setup: "arguments environ",
    Start: "params items",
    Task: "params secrets",
    TriggerRequest: "params fingerprint",
    User: "password_hash",
    Workload: "keys",
}


@pytest.mark.parametrize("show", [repr, pretty_repr])
@pytest.mark.parametrize("kind", SECRET_FIELDS, ids=lambda kind: kind.__name__)
def test_no_repr_shows_a_secret(kind, show):
    class Unchecked(kind):
        def __post_init__(self):
            pass

    plain = dict.fromkeys(kind.__struct_fields__, "plain")
    shown = show(Unchecked(**plain | dict.fromkeys(SECRET_FIELDS[kind].split(), "hunter2")))
    assert "hunter2" not in shown
    assert shown.count("'plain'") == len(plain) - len(SECRET_FIELDS[kind].split())


def test_a_value_cannot_be_changed():
    with pytest.raises(AttributeError, match="immutable"):
        Limits(read=1).read = 2


def test_a_changed_copy_is_checked_like_a_new_value():
    assert replace(Limits(1, 2), read=3) == Limits(3, 2)
    with pytest.raises(Invalid, match="at least 1"):
        replace(Limits(), read=0)
