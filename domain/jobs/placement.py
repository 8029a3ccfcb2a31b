"""Where an execution may run, and who may therefore claim it."""

from dataclasses import dataclass
from enum import StrEnum
from typing import assert_never


class RunnerKind(StrEnum):
    WORKER = "worker"
    FUNCTION = "function"
    """A worker that holds the job's decorated function."""
    DEVICE = "device"
    WORKFLOW = "workflow"
    """No one: only its steps are claimed."""


@dataclass(frozen=True, slots=True)
class Placement:
    """What a claimant must be or have. The ready executions of a tenant that share one placement
    form a backlog, which a claimant takes from or passes over as a whole.
    """

    runner: RunnerKind = RunnerKind.WORKER
    function: str | None = None
    """The name of the job, for a decorated function."""
    user: str | None = None
    machine: str | None = None
    labels: tuple[str, ...] = ()
    priority: int = 0
    pool: str | None = None
    """Unlike the other fields, `priority` and `pool` follow an edit of the job."""


@dataclass(frozen=True, slots=True)
class Claimant:
    """A worker, as the queue sees it."""

    name: str
    tenant: str = "default"
    """The tenant of its decorated functions. It runs the other jobs of every tenant."""
    functions: frozenset[str] = frozenset()
    users: frozenset[str | None] = frozenset({None})
    """The values of a job's `user` that it serves. None stands for a job that names no user."""
    machine: str | None = None
    labels: frozenset[str] = frozenset()
    stuck_jobs: tuple[int, ...] = ()
    """The job's id for each function that is stuck in its process."""

    def can_take(self, tenant: str, placement: Placement) -> bool:
        return (
            self._has_runner(tenant, placement)
            and placement.user in self.users
            and placement.machine in (None, self.machine)
            and self.labels.issuperset(placement.labels)
        )

    def _has_runner(self, tenant: str, placement: Placement) -> bool:
        match placement.runner:
            case RunnerKind.WORKER:
                return True
            case RunnerKind.FUNCTION:
                return tenant == self.tenant and placement.function in self.functions
            case RunnerKind.DEVICE | RunnerKind.WORKFLOW:
                return False
            case _:
                assert_never(placement.runner)


def broker_lane(tenant: str, function: str | None) -> str:
    """The name of the broker queue that carries an execution's id under the Celery engine."""
    return "worker" if function is None else f"function:{function}:{tenant}"
