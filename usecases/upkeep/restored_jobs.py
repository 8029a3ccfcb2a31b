"""Reverting job definitions to those in a backup, unless that would change who has access."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

from oncegate.domain.access.principals import LocalPrincipal
from oncegate.domain.errors import Conflict, Damaged, Invalid
from oncegate.domain.jobs import inline
from oncegate.domain.jobs.jobs import Definition, Job
from oncegate.domain.jobs.steps import Workflow
from oncegate.domain.runs.executions import Execution
from oncegate.domain.upkeep.restores import Difference, Fate, same_access
from oncegate.domain.values import replace
from oncegate.domain.workflows import nesting
from oncegate.ports.calendar import Calendar
from oncegate.ports.transaction import Tx
from oncegate.usecases.jobs import definitions


def put_back(
    tx: Tx,
    operator: LocalPrincipal,
    calendar: Calendar,
    revisions: Mapping[int, int | None],
    unfinished: Iterable[Execution],
) -> list[Difference]:
    """Revert the jobs in `CarriedOver.revisions`, and return what happened to each.

    A job that was created after the backup is pruned, unless an unfinished execution or a kept
    workflow needs it.
    """
    fates, new = dict[int, tuple[Job, Fate]](), []
    needed = {
        (each.tenant, name)
        for each in unfinished
        for name in (each.job_name, *(each.plan.revisions if each.plan else ()))
    }
    for job_id, revision in revisions.items():
        job = tx.jobs.lock(job_id)
        if inline.workflow_of(job.name):
            continue  # It shares the fate of its workflow.
        if revision is None:
            new.append(job)
        elif _redefine(tx, replace(operator, tenant=job.tenant), calendar, job, revision):
            fates[job_id] = job, Fate.UNDONE
        else:
            fates[job_id] = job, Fate.KEPT
            needed |= _steps(tx, job)
    while used := [job for job in new if (job.tenant, job.name) in needed]:
        new = [job for job in new if (job.tenant, job.name) not in needed]
        for job in used:
            fates[job.id] = job, Fate.KEPT
            needed |= _steps(tx, job)
    for job in new:
        definitions.prune_job(tx, replace(operator, tenant=job.tenant), job.source, job.name)
        fates[job.id] = job, Fate.REMOVED
    return [Difference(fate, "job", job.name, job.id, job.tenant) for job, fate in fates.values()]


def _redefine(tx: Tx, caller: LocalPrincipal, calendar: Calendar, job: Job, revision: int) -> bool:
    """Revert a job to *revision*, and return whether that was done.

    It is not done if names or access rules differ, or if `apply` refuses the old definition, as for
    a past `at`.
    """
    with suppress(Conflict, Damaged, Invalid):
        old = tx.jobs.definition(revision)
        # Renames are kept, so an old step's name may now mean another job, or none.
        steps = (step.job for step in nesting.steps_of(old).values())
        if any(_is_renamed(tx, job.tenant, name) for name in steps):
            return False
        if old.name == job.name and all(_same_access(tx, job, each) for each in old.with_inline):
            definitions.apply(tx, caller, calendar, job.source, [old], False)
            return True
    return False


def _same_access(tx: Tx, job: Job, old: Definition) -> bool:
    present = tx.jobs.get(job.tenant, old.name)
    return present is None or same_access(old.rules, present.rules)


def _is_renamed(tx: Tx, tenant: str, name: str) -> bool:
    job, holders = tx.jobs.get(tenant, name), tx.job_names.former_holders(tenant, name)
    return any(job is None or job.id != each for each in holders)


def _steps(tx: Tx, job: Job) -> set[tuple[str, str]]:
    with suppress(Damaged):
        if isinstance(target := tx.jobs.definition(job.revision).target, Workflow):
            return {(job.tenant, step.job) for step in target.steps.values()}
    return set()
