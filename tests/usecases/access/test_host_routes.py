"""What a token must pass to reach a route of the host."""

import asyncio

import pytest

from oncegate.domain.access.tokens import Limits
from oncegate.domain.errors import InsufficientScope, InvalidToken, RateLimited
from oncegate.usecases.access import authentication

pytestmark = pytest.mark.both_databases


def admit(driver, caller, tenant="default", scopes=(), **options):
    limiter, policy = driver.runtime.limiter, driver.policy
    asyncio.run(
        authentication.admit_to_host_route(limiter, policy, caller, tenant, scopes, **options)
    )


def test_the_tenant_comes_first_then_every_scope_and_only_then_the_limit(driver):
    caller = driver.service(scopes=["jobs:read", "jobs:trigger"], limits=Limits(host=1))
    with pytest.raises(InvalidToken):
        admit(driver, caller, "other", ["metrics:read"])
    with pytest.raises(InsufficientScope, match="metrics:read"):
        admit(driver, caller, scopes=["jobs:read", "metrics:read"])
    admit(driver, caller, scopes=["jobs:read", "jobs:trigger"])
    with pytest.raises(RateLimited):
        admit(driver, caller)
    admit(driver, caller, counted=True)


def test_a_route_for_every_tenant_admits_a_token_of_another(driver):
    caller = driver.abroad.service()
    admit(driver, caller, None)
    with pytest.raises(InvalidToken):
        admit(driver, caller)
