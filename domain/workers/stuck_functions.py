"""Stuck functions: Python jobs in a worker's own process that go on after they were told to stop.

Python cannot kill a thread, so all that a worker can do is to work around them and to bound them.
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


def may_end(rules: Rules, execution: Execution, *, cancelled: bool) -> bool:
    """Whether an attempt may be recorded as over while its function still runs.

    It may not if that would let a retry start, a run that the job's overlap policy keeps apart,
    one more than its pool allows, or the next step of its workflow.
    """
    holds_others = rules.overlap is not Overlap.ALLOW or execution.pool or execution.parent_id
    return not holds_others and (cancelled or execution.attempt > rules.retries)


def too_many(stuck_jobs: Sequence[int], job_id: int) -> bool:
    """Whether a worker must leave a job that can stick to others.

    *stuck_jobs* has a job's id for each stuck function. One job alone cannot use up the bound.
    """
    return len(stuck_jobs) >= MAX_PER_WORKER or stuck_jobs.count(job_id) >= MAX_PER_JOB
