"""Storing the jobs of a workflow's inline steps, in the transaction that stores the workflow."""

from contextlib import suppress

from oncegate.domain.errors import Damaged
from oncegate.domain.jobs import inline
from oncegate.domain.jobs.jobs import Definition, Job
from oncegate.domain.values import replace
from oncegate.ports.transaction import Tx
from oncegate.usecases.runs import reviews


def define(tx: Tx, workflow: Job, definition: Definition) -> None:
    """Store the steps that have changed.

    The job of a removed step stays until its workflow is pruned, since an accepted run may need it.
    """
    stored = {job.name: job for job in _locked(tx, workflow)}
    for new in definition.inline.values():
        job = Job.defined(workflow.tenant, workflow.source, new, tx.random(8))
        if (old := stored.pop(new.name, None)) is None:
            tx.jobs.add(job, new)
        elif _definition(tx, old) == new:
            tx.jobs.save(replace(old, source=job.source, rules=job.rules, pruned=False))
        else:
            tx.jobs.save(replace(job, id=old.id), new)
            reviews.request_after_edit(tx, old, job.rules)
    for removed in stored.values():
        rules = inline.inherit(removed.rules, workflow.rules)
        tx.jobs.save(replace(removed, source=workflow.source, rules=rules))


def prune(tx: Tx, workflow: Job) -> None:
    for job in _locked(tx, workflow):
        tx.jobs.save(replace(job, pruned=True))
        tx.waiting_runs.request_review(job.id)


def rename(tx: Tx, workflow: Job, name: str) -> None:
    """The jobs follow their workflow, so that no later holder of its name is granted them."""
    for job in _locked(tx, workflow):
        tx.job_names.rename(job, name + job.name.removeprefix(workflow.name))


def was_removed(tx: Tx, tenant: str, job: str) -> bool:
    """Whether the *job* is that of an inline step which its workflow no longer has."""
    name = inline.workflow_of(job)
    workflow = tx.jobs.get(tenant, name) if name else None
    present = _definition(tx, workflow) if workflow else None
    return present is not None and all(each.name != job for each in present.inline.values())


def _locked(tx: Tx, workflow: Job) -> list[Job]:
    return [tx.jobs.lock(job.id) for job in tx.jobs.inline_steps(workflow)]


def _definition(tx: Tx, job: Job) -> Definition | None:
    with suppress(Damaged):
        return tx.jobs.definition(job.revision)
    return None
