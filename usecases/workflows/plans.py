"""Validating workflows against their steps' jobs, and pinning those jobs' revisions."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache

from oncegate.domain.errors import Conflict, Damaged, Invalid, PepperMissing
from oncegate.domain.jobs.jobs import PYTHON_SOURCE, Definition, Job
from oncegate.domain.jobs.steps import Workflow
from oncegate.domain.messages import message
from oncegate.domain.runs.causes import Cause, Parent, Start
from oncegate.domain.runs.executions import Execution, Plan
from oncegate.domain.runs.idempotency import Receipt
from oncegate.domain.values import replace
from oncegate.domain.workflows import nesting
from oncegate.domain.workflows.resumes import Resumption
from oncegate.domain.workflows.workflows import StepRun
from oncegate.ports.transaction import Tx
from oncegate.usecases.queue import admission, completion
from oncegate.usecases.workflows import resumes


def check(tx: Tx, tenant: str, source: str, wanted: Sequence[Definition], prune: bool) -> None:
    """Refuse definitions that would leave a workflow of any file with a cycle or past a limit."""
    applied = {each.name: each for each in wanted}
    own = [each for each in wanted if isinstance(each.target, Workflow)]

    @cache
    def lookup(name: str) -> Definition | None:
        if name in applied:
            return applied[name]
        job = tx.jobs.get(tenant, name)
        if job is None or job.pruned or (prune and job.source == source):
            return None
        with suppress(Damaged):
            return tx.jobs.definition(job.revision)
        return None

    # Jobs defined in code are stored before the application can apply a job file, so their steps
    # may name jobs that do not exist yet.
    nesting.check(own, lookup, all_known=source != PYTHON_SOURCE)
    for name in tx.workflows.defined(tenant) if own else ():
        if name not in applied and (other := lookup(name)):
            nesting.jobs_used(other, lookup)


def workflows_that_run(tx: Tx, job: Job) -> Iterator[Job]:
    """Return the workflows that run *job*, directly or through nested workflows, sorted by name."""
    callers: dict[str, set[str]] = defaultdict(set)
    defined = {name: tx.jobs.get(job.tenant, name) for name in tx.workflows.defined(job.tenant)}
    for workflow in filter(None, defined.values()):
        with suppress(Damaged):
            for step in nesting.steps_of(tx.jobs.definition(workflow.revision)).values():
                callers[step.job].add(workflow.name)
    found, level = set[str](), {job.name}
    while level := {each for name in level for each in callers[name]} - found:
        found |= level
    return filter(None, (defined[name] for name in sorted(found)))


def admit(
    tx: Tx, job: Job, wanted: Start, receipt: Receipt | None = None
) -> tuple[Execution, list[str]]:
    """Admit an execution to the queue. A workflow gets its plan and its kept steps on the way.

    Returns the execution, and the ids of the workflows that the caller must pass to `move_on`.
    """
    execution = admission.accept(tx, job, wanted)
    kept: Mapping[str, StepRun] = {}
    if execution.is_workflow and wanted.runs:
        try:
            plan, kept = _pin(tx, job, wanted)
            execution = replace(execution, plan=plan)
        except (Invalid, Damaged, PepperMissing) as error:
            if wanted.deferred:
                raise  # Storing an end would lock the job until the host commits.
            # Fail this execution, because raising would stop the other schedules of the batch.
            wanted = replace(wanted, fail=error.detail)
    execution = admission.store(tx, job, wanted, execution, receipt)
    _keep(tx, execution, kept)
    if wanted.resumes is not None:
        resumes.join_line(tx, execution, wanted)
    return execution, [] if execution.ready else completion.follow_up(tx, execution)


def _pin(tx: Tx, job: Job, wanted: Start) -> tuple[Plan, Mapping[str, StepRun]]:
    """Build a new workflow's plan. Also return the earlier step runs whose results a resume keeps.

    The nesting limits are checked again, because two files may have been applied concurrently.
    """

    revisions = dict(wanted.parent.revisions) if wanted.parent else {}

    def with_revisions(found: Definition) -> Definition:
        """Load the revisions of the jobs that *found* runs in one query, and return *found*."""
        if unread := {step.job for step in nesting.steps_of(found).values()} - revisions.keys():
            revisions.update(tx.workflows.revisions(job.tenant, unread))
        return found

    @cache
    def lookup(name: str) -> Definition:
        if name not in revisions:
            raise Invalid(message("step_job_unknown", "There is no job %(job)s.", job=repr(name)))
        return with_revisions(tx.jobs.definition(revisions[name]))

    definition, earlier = with_revisions(tx.jobs.definition(job.revision)), Resumption()
    pinned = {name: revisions[name] for name in sorted(nesting.jobs_used(definition, lookup))}
    if wanted.resumes is not None:
        try:
            earlier = resumes.prepare(tx, wanted.resumes, definition, lookup)
        except Conflict as refusal:
            if wanted.parent is None:
                raise
            # A nested workflow has no caller to get the refusal, so it fails instead.
            raise Invalid(refusal.detail) from None
    resumed = {name: run.id for name, run in earlier.redone.items()}
    return Plan(pinned, job.rules.timeout, resumed, earlier.continues), earlier.kept


def _keep(tx: Tx, workflow: Execution, kept: Mapping[str, StepRun]) -> None:
    """Store the *kept* successes of an earlier run as skipped steps, without announcing them."""
    for name, run in kept.items():
        tx.budget.spend()
        earlier, job = tx.executions.get(run.id), tx.jobs.get(workflow.tenant, run.job_name)
        assert earlier is not None and job is not None  # noqa: S101, PT018
        source = earlier.parent_id or earlier.id
        reason = message("step_kept", "Its success in %(id)s was kept.", id=source)
        parent = Parent(workflow.id, name, workflow.trigger_type)
        slot = workflow.scheduled_for
        wanted = Start(Cause.STEP, workflow.as_actor, slot=slot, skip=reason, parent=parent)
        step = admission.accept(tx, job, wanted).skip(reason, tx.now)
        # The result was made under the earlier definition, which decides whether it is shared.
        step = replace(step, shares_output=earlier.shares_output, result=earlier.result or "{}")
        tx.executions.add(replace(step, params=earlier.params, secret_params=earlier.secret_params))
        tx.secrets.copy_result(earlier.id, step.id)
