"""What this process can run."""

import os
import socket
from functools import cache

from oncegate.domain.jobs.placement import Claimant, broker_lane
from oncegate.entrypoints.runtime import Runtime


def claimant_of(runtime: Runtime, name: str) -> Claimant:
    return Claimant(
        name=name,
        tenant=runtime.local_caller.tenant,
        functions=frozenset(runtime.decorated.functions),
        users=frozenset(runtime.setup.run_as or {None, _user_name(os.geteuid())}),
        stuck_jobs=runtime.stuck_functions.job_ids(),
        labels=frozenset(runtime.settings.labels),
        machine=socket.gethostname(),
    )


def lanes_of(runtime: Runtime) -> frozenset[str]:
    """The broker queues that it listens to under the Celery engine."""
    tenant = runtime.local_caller.tenant
    return frozenset(broker_lane(tenant, each) for each in (None, *runtime.decorated.functions))


@cache
def _user_name(uid: int) -> str | None:
    """The system is asked, because `$USER` may name someone else."""
    import pwd  # here, so that the library can be imported on a system without it

    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:  # a container's user may have no name
        return None
