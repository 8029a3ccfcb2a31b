"""Stuck functions: Python jobs in a worker's own process that go on after they were told to stop.

Python cannot kill a thread, so a worker can only limit how many of them it accumulates.
"""

from collections.abc import Sequence

from oncegate.domain.jobs.jobs import Definition
from oncegate.domain.jobs.rules import Overlap, Rules
from oncegate.domain.jobs.targets import Function, Python
from oncegate.domain.runs.executions import Execution

MAX_PER_JOB = 16
MAX_PER_WORKER = 64


def can_stick(definition: Definition) -> bool:
    return isinstance(definition.target, Python | Function) and not definition.rules.isolate


def holds_others(rules: Rules, execution: Execution) -> bool:
    """Whether its end lets another execution start: by overlap policy, pool or workflow."""
    return bool(rules.overlap is not Overlap.ALLOW or execution.pool or execution.parent_id)


def too_many(stuck_jobs: Sequence[int], job_id: int) -> bool:
    """Whether a worker has too many stuck functions to claim this job.

    *stuck_jobs* holds one job id for each. The limit for each job keeps one job from using up the
    worker's limit.
    """
    return len(stuck_jobs) >= MAX_PER_WORKER or stuck_jobs.count(job_id) >= MAX_PER_JOB
