import pytest

from oncegate.domain.access.grants import Grant
from oncegate.domain.access.principals import (
    NOWHERE,
    AdminPrincipal,
    DevicePrincipal,
    ServicePrincipal,
    require_tenant,
)
from oncegate.domain.access.tokens import Limits
from oncegate.domain.errors import InvalidToken, Unauthenticated


@pytest.mark.parametrize(
    ("caller", "refusal"),
    [
        (ServicePrincipal("a", "ci", "key", frozenset(), Grant(), Limits(), NOWHERE), InvalidToken),
        (DevicePrincipal("a", "id", "till", None, Grant(), b"", NOWHERE), InvalidToken),
        (AdminPrincipal("a", "ada", frozenset(), b"", NOWHERE), Unauthenticated),
    ],
)
def test_another_tenants_caller_is_refused_as_its_door_refuses_a_stranger(caller, refusal):
    require_tenant(caller, "a")
    with pytest.raises(Unauthenticated) as refused:
        require_tenant(caller, "b")
    assert refused.type is refusal
