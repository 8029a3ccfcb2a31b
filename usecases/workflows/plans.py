"""Validating workflows against their steps' jobs, and pinning those jobs' revisions."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache

from oncegate.domain.errors import Conflict, Damaged, Invalid, InvalidParams, PepperMissing
from oncegate.domain.jobs.jobs import PYTHON_SOURCE, Definition, Job
from oncegate.domain.jobs.placement import RunnerKind
from oncegate.domain.jobs.steps import Workflow
from oncegate.domain.messages import message
from oncegate.domain.runs.causes import Start
from oncegate.domain.runs.executions import Execution, Plan
from oncegate.domain.runs.idempotency import Receipt
from oncegate.domain.runs.items import Item
from oncegate.domain.values import replace
from oncegate.domain.workflows import nesting
from oncegate.domain.workflows.resumes import Resumption
from oncegate.domain.workflows.workflows import Affected, StepRun
from oncegate.ports.transaction import Tx
from oncegate.usecases.queue import admission, completion
from oncegate.usecases.workflows import each_worker, item_lists, kept, resumes, starting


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
) -> tuple[Execution, list[Affected]]:
    """Admit an execution to the queue, with the plan of a workflow or the list of a fan-out.

    Returns the execution, and the workflows that the caller must pass to `move_on`.
    """
    wanted = each_worker.spread(job, wanted)
    execution = admission.accept(tx, job, wanted)
    successes: Mapping[str, StepRun] = {}
    items: Sequence[Item] | None = None
    if execution.is_workflow and wanted.runs:
        try:
            if wanted.fan_out is None:
                plan, successes = _pin(tx, job, wanted)
            else:
                plan, items = _plan_fan_out(tx, job, wanted)
            execution = replace(execution, plan=plan)
        except (Conflict, Invalid, InvalidParams, Damaged, PepperMissing) as error:
            if isinstance(error, Conflict) and wanted.parent is None:
                raise  # Only a step or an item has no caller to get the refusal of a resume.
            if wanted.deferred:
                raise  # Storing an end would lock the job until the host commits.
            # Fail this execution, because raising would stop the other schedules of the batch.
            wanted = replace(wanted, fail=error.detail)
    execution = admission.store(tx, job, wanted, execution, receipt)
    for name, run in successes.items():
        kept.store(tx, execution, starting.place(execution, step=name), run.id)
    if items is not None and not execution.status.final:
        execution = item_lists.store(tx, execution, items)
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
        earlier = resumes.prepare(tx, wanted.resumes, definition, lookup)
    resumed = {name: run.id for name, run in earlier.redone.items()}
    return Plan(pinned, job.rules.timeout, resumed, earlier.continues), earlier.kept


def _plan_fan_out(tx: Tx, job: Job, wanted: Start) -> tuple[Plan, Sequence[Item] | None]:
    """Build a fan-out's plan, and choose its list: a resume takes the one that was stored."""
    items, parent = wanted.items, wanted.parent
    earlier = item_lists.continued(tx, wanted.resumes) if wanted.resumes else None
    if earlier is not None:
        items = item_lists.of_resume(tx, earlier, items)
    if items is not None:
        item_lists.reserve(tx, parent.id if parent else None, len(items))
    revisions = parent.revisions if parent and job.placement.runner is RunnerKind.WORKFLOW else {}
    return Plan(revisions, continues=earlier.id if earlier else None, fan_out=wanted.fan_out), items
