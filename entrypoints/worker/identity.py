"""What this process can run."""

import socket

from oncegate.domain.placement import Claimant, broker_lane
from oncegate.entrypoints.runtime import Runtime


def claimant_of(runtime: Runtime, name: str) -> Claimant:
    return Claimant(
        name=name,
        tenant=runtime.local_caller.tenant,
        functions=frozenset(runtime.decorated.functions),
        users=frozenset(runtime.setup.run_as or {None, runtime.local_caller.actor}),
        machine=socket.gethostname(),
    )


def lanes_of(runtime: Runtime) -> frozenset[str]:
    """The broker queues that it listens to under the Celery engine."""
    tenant = runtime.local_caller.tenant
    return frozenset(broker_lane(tenant, each) for each in (None, *runtime.decorated.functions))
