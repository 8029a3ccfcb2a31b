"""Whether a pause holds an execution, and for how long pauses have held it.

A pause covers an execution if it covers its job as that is now, or the job of a workflow above it.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from oncegate.domain.jobs.jobs import Job
from oncegate.domain.queue import pauses
from oncegate.domain.queue.pauses import Pause
from oncegate.domain.runs.executions import Execution
from oncegate.ports.transaction import Tx


def in_force(tx: Tx, tenant: str) -> list[Pause]:
    return [each for each in tx.pauses.current(tenant) if each.in_force(tx.now)]


def covers_job_of(tx: Tx, execution: Execution) -> bool:
    present = in_force(tx, execution.tenant)
    return bool(present and _covering(tx, present, [execution]))


def covers_job(tx: Tx, job: Job) -> bool:
    return any(each.covers(job.id, job.rules.group) for each in in_force(tx, job.tenant))


def holds(tx: Tx, execution: Execution) -> bool:
    """Whether a pause keeps the execution from starting now."""
    if not (present := in_force(tx, execution.tenant)):
        return False
    line = list(_with_workflows(tx, execution))
    return not _overrides(line) and bool(_covering(tx, present, line))


def covering(tx: Tx, among: Sequence[Pause], execution: Execution) -> list[Pause]:
    """The pauses that cover the execution, even if it runs in spite of them."""
    return _covering(tx, among, list(_with_workflows(tx, execution))) if among else []


def paused_time(tx: Tx, execution: Execution, since: datetime) -> timedelta:
    """How long pauses have held the execution from *since* until now.

    A workflow also counts as held while one of its unfinished steps, at any level, was covered.
    """
    recent = tx.pauses.since(execution.tenant, since)
    if not recent or _overrides(list(_with_workflows(tx, execution))):
        return timedelta()
    periods = [each.within(since, tx.now) for each in covering(tx, recent, execution)]
    for span in tx.pauses.step_spans(execution.id) if execution.is_workflow else ():
        first, last = max(span.first, since), span.last or tx.now
        periods += (p.within(first, last) for p in recent if p.covers(span.job_id, span.job_group))
    return pauses.total(periods)


def _overrides(line: Sequence[Execution]) -> bool:
    return any(each.despite_pause for each in line)


def _covering(tx: Tx, among: Sequence[Pause], line: Sequence[Execution]) -> list[Pause]:
    jobs = list(filter(None, (tx.jobs.get(each.tenant, each.job_id) for each in line)))
    return [each for each in among if any(each.covers(job.id, job.rules.group) for job in jobs)]


def _with_workflows(tx: Tx, execution: Execution | None) -> Iterator[Execution]:
    """The execution, and then each workflow above it."""
    while execution is not None:
        yield execution
        execution = tx.executions.get(execution.parent_id) if execution.parent_id else None
