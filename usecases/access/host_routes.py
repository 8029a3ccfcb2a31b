"""The checks on a service token for the host application's routes, behind a guard or a proxy."""

from collections.abc import Iterable

from oncegate.domain.access.principals import ServicePrincipal, require_tenant
from oncegate.domain.access.tokens import Meter
from oncegate.domain.policy import Policy
from oncegate.ports.limiter import Limiter
from oncegate.usecases.access import authentication


async def admit_token(
    limiter: Limiter,
    policy: Policy,
    asker: ServicePrincipal,
    tenant: str | None,
    scopes: Iterable[str],
    *,
    counted: bool = False,
) -> None:
    """Check the token's tenant, then its *scopes*, then its `host_limit`.

    A *tenant* of None admits every tenant. *counted* means that an outer guard has already counted
    this request against the limit.
    """
    if tenant is not None:
        require_tenant(asker, tenant)
    for scope in scopes:
        asker.require(scope)
    if not counted:
        await limiter.hit_async(authentication.quota(asker, Meter.HOST, policy))
