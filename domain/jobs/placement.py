"""Where an execution may run, and who may therefore claim it."""

from enum import StrEnum
from typing import assert_never

from oncegate.domain.values import Frozen


class RunnerKind(StrEnum):
    WORKER = "worker"
    FUNCTION = "function"
    """A worker whose process has registered the job's decorated function."""
    DEVICE = "device"
    WORKFLOW = "workflow"
    """Never claimed itself: only the workflow's steps are."""


class Placement(Frozen, omit_defaults=True):
    """What a worker or device needs in order to run an execution.

    The ready executions of a tenant that share a placement form a backlog, which a worker can
    either claim from or skip as a whole.
    """

    runner: RunnerKind = RunnerKind.WORKER
    function: str | None = None
    """The name of the job, for a decorated function."""
    user: str | None = None
    machine: str | None = None
    labels: tuple[str, ...] = ()
    priority: int = 0
    pool: str | None = None
    """Editing the job updates `priority` and `pool` on waiting executions, but no other field."""
    holder: str | None = None
    """The name of the only claimant that may take it, for an item of `runs_on_each`."""


class Claimant(Frozen):
    """A worker's identity and capabilities, which decide the executions that it can claim."""

    name: str
    tenant: str = "default"
    """The tenant that owns its decorated functions. It runs other kinds of job for every tenant."""
    functions: frozenset[str] = frozenset()
    users: frozenset[str | None] = frozenset({None})
    """The values of a job's `user` that it serves. None stands for a job that names no user."""
    machine: str | None = None
    labels: frozenset[str] = frozenset()
    keeps_commands: bool = False
    """Whether its commands go on, and their outcomes are kept, while the database is away."""
    stuck_jobs: tuple[int, ...] = ()
    """One job id for each function that is still running in its process after being told to stop.
    """
    only_labelled: bool = False
    """Whether it takes only the jobs that set `runs_on`."""
    enrolled: bool = False
    """Whether it is a device. It then serves only its own tenant, and only within its grant."""

    def can_take(self, tenant: str, placement: Placement) -> bool:
        return (
            self._has_runner(tenant, placement)
            and placement.user in self.users
            and placement.machine in (None, self.machine)
            and placement.holder in (None, self.name)
            and self.labels.issuperset(placement.labels)
            and (bool(placement.labels) or not self.only_labelled)
        )

    def _has_runner(self, tenant: str, placement: Placement) -> bool:
        match placement.runner:
            case RunnerKind.WORKER:
                return tenant == self.tenant or not self.enrolled
            case RunnerKind.FUNCTION:
                return tenant == self.tenant and placement.function in self.functions
            case RunnerKind.DEVICE | RunnerKind.WORKFLOW:
                return False
            case _:
                assert_never(placement.runner)


def broker_lane(tenant: str, function: str | None) -> str:
    """The name of the broker queue that carries an execution's id under the Celery engine."""
    return "worker" if function is None else f"function:{function}:{tenant}"
