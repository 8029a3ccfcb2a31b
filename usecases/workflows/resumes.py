"""Resuming a failed workflow. Its resumes form one chain, in which each continues the one before.

Every workflow in a chain points to the newest. So resuming any of them continues from the newest,
and retention may delete those in between. The tenant's lock serializes concurrent resumes.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from oncegate.domain.errors import Conflict
from oncegate.domain.jobs import inline
from oncegate.domain.jobs.jobs import Definition
from oncegate.domain.jobs.steps import Workflow
from oncegate.domain.messages import message
from oncegate.domain.runs.causes import Start
from oncegate.domain.runs.executions import Execution, ExecutionSummary, Status
from oncegate.domain.values import replace
from oncegate.domain.workers import contact
from oncegate.domain.workflows import fan_outs, nesting, resumes
from oncegate.domain.workflows.resumes import AlreadyResumed, Resumption
from oncegate.domain.workflows.workflows import StepRun
from oncegate.ports.transaction import Tx

GONE = message("resumed_gone", "The earlier run that this resume needs has been deleted.")
MOST_EXAMINED = 1000
"""The most failed items that are searched for a late success or a rerun, under the write lock."""


@dataclass(slots=True)
class _Edits:
    """How the definitions have changed since the earlier run, through every level of nesting."""

    lookup: Callable[[str], Definition]
    dropped: dict[str, str] = field(default_factory=dict)
    """The jobs that succeeded in a step that has since been removed, each with that step's path."""
    added: set[str] = field(default_factory=set)
    """The jobs that new steps run."""


def require_resumable(tx: Tx, workflow_id: str) -> None:
    """Refuse if a resume of this workflow, or of an outer one, is under way or has succeeded."""
    level = tx.executions.summary(workflow_id)
    while level is not None:
        latest_id = tx.workflows.latest_resume(level.id)
        latest = tx.executions.summary(latest_id) if latest_id else None
        if latest and (latest.status is Status.SUCCESS or not latest.status.final):
            raise AlreadyResumed(latest)
        level = tx.executions.summary(level.parent_id) if level.parent_id else None


def prepare(
    tx: Tx, earlier_id: str, definition: Definition, lookup: Callable[[str], Definition]
) -> Resumption:
    """Decide which steps a resume keeps.

    Raises `Conflict` if a successful step might be repeated.
    """
    edits = _Edits(lookup)
    resumption = _compare(tx, earlier_id, definition, edits, "")
    if repeated := sorted(edits.added & edits.dropped.keys()):
        raise resumes.would_repeat(edits.dropped[repeated[0]])
    # An inline step that was renamed has a new job, so only its target shows that it is the same.
    targets = [lookup(job).target for job in edits.added if inline.workflow_of(job)]
    earlier = tx.executions.get(earlier_id) if targets else None
    for name, path in edits.dropped.items():
        job = tx.jobs.get(earlier.tenant, name) if earlier else None
        if job and tx.jobs.definition(job.revision).target in targets:
            raise resumes.would_repeat(path)
    return resumption


def join_line(tx: Tx, resume: Execution, wanted: Start) -> None:
    """Record a newly stored resume as the latest in its chain."""
    assert wanted.resumes is not None  # noqa: S101
    if resume.is_workflow:
        latest_id = tx.workflows.latest_resume(wanted.resumes) or wanted.resumes
        # The resume could not start and kept no steps, so the chain's latest stays as it is.
        if resume.plan is None:
            tx.workflows.set_latest_resume(resume.id, latest_id)
        else:
            tx.workflows.set_latest_resume(latest_id, resume.id)
    elif wanted.parent is None:
        raise Conflict(message("no_longer_a_workflow", "The job is no longer a workflow."))


def _compare(
    tx: Tx, earlier_id: str, definition: Definition, edits: _Edits, prefix: str
) -> Resumption:
    earlier = run_to_continue(tx, earlier_id)
    old, new = tx.jobs.definition(earlier.revision).target, definition.target
    if not isinstance(old, Workflow):
        return Resumption()
    runs = _runs(tx, earlier, old)
    old = resumes.as_run(old, runs)
    before = Resumption.of(earlier.id, old, runs)
    after = Resumption.of(earlier.id, new, runs) if isinstance(new, Workflow) else Resumption()
    for job in resumes.added_jobs(old, new) if isinstance(new, Workflow) else ():
        edits.added |= {job, *nesting.jobs_used(edits.lookup(job), edits.lookup)}
    for name, run in {**before.kept, **before.redone}.items():
        if name in after.redone:
            assert isinstance(new, Workflow)  # noqa: S101
            if (old.steps[name].for_each is None) != (new.steps[name].for_each is None):
                for path, _ in _successes(tx, run, prefix + name):
                    raise resumes.would_repeat(path)
            elif old.steps[name].for_each is None and _has_children(tx, earlier, run.job_name):
                _compare(tx, run.id, edits.lookup(run.job_name), edits, f"{prefix}{name}/")
        elif name not in after.kept:
            for path, job in _successes(tx, run, prefix + name):
                if not isinstance(new, Workflow) or name in new.steps:
                    raise resumes.would_repeat(path)
                edits.dropped.setdefault(job, path)
    return after


def run_to_continue(tx: Tx, workflow_id: str) -> Execution:
    """Return the latest run in the chain or, if that never began, the one before it."""
    # Lock the run, because if retention deleted it now, all of its steps would run again.
    latest = tx.executions.lock(tx.workflows.latest_resume(workflow_id) or workflow_id)
    if latest is None:
        raise Conflict(GONE)
    if not latest.status.final:
        raise AlreadyResumed(latest)
    if latest.started_at is None and latest.plan and latest.plan.continues:
        return tx.executions.lock(latest.plan.continues) or latest
    return latest


def _runs(tx: Tx, workflow: Execution, target: Workflow) -> dict[str, StepRun]:
    """Return each step's best run, counting earlier resumes and reruns of the step."""
    runs = dict(tx.workflows.steps(workflow.id))
    for name, earlier_id in workflow.plan.resumed.items() if workflow.plan else ():
        if name in runs and (runs[name].started_at or tx.workflows.steps(runs[name].id)):
            continue
        if earlier := tx.executions.summary(earlier_id):
            runs[name] = step_run(earlier)
        elif target.steps[name].for_each or _has_children(tx, workflow, target.steps[name].job):
            raise Conflict(GONE)
    return {name: run if run.succeeded else best_try(tx, run) for name, run in runs.items()}


def best_try(tx: Tx, failed: StepRun) -> StepRun:
    """Return a success of the *failed* step, reported late or in a rerun, or else *failed*."""
    first_id = failed.id
    while (first := tx.executions.get(first_id)) and first.rerun_of:
        first_id = first.rerun_of
    tries, best = list(tx.executions.reruns(first_id)), _with_late_success(tx, failed)
    while tries:
        rerun = tries.pop()
        if not rerun.status.final:
            raise AlreadyResumed(rerun)
        if (tried := _with_late_success(tx, step_run(rerun))).succeeded:
            best = tried
        tries += tx.executions.reruns(rerun.id)
    return best


def _with_late_success(tx: Tx, run: StepRun) -> StepRun:
    """A `LOST` run counts as a success if its worker has reported one since."""
    lost = tx.executions.get(run.id) if run.status is Status.LOST else None
    return replace(run, status=Status.SUCCESS) if lost and contact.succeeded_late(lost) else run


def _successes(tx: Tx, run: StepRun, path: str) -> Iterator[tuple[str, str]]:
    """The path and the job of each step that succeeded: this one, and those nested in it."""
    if run.succeeded or best_try(tx, run).succeeded:
        yield path, run.job_name
    latest = tx.executions.get(tx.workflows.latest_resume(run.id) or run.id)
    if latest and latest.fan_out and _may_hold_success(tx, latest):
        yield path, run.job_name
    for name, nested in tx.workflows.steps(latest.id).items() if latest else ():
        yield from _successes(tx, nested, f"{path}/{name}")


def _may_hold_success(tx: Tx, fan_out: Execution) -> bool:
    """Whether an item has succeeded, or may have in an earlier run or in one of its own steps."""
    assert fan_out.plan is not None  # noqa: S101
    if fan_out.plan.continues or fan_out.plan.revisions:
        return True
    if tx.workflows.has_child(fan_out.id, fan_outs.SUCCEEDED):
        return True
    failed = tx.workflows.children(fan_out.id, fan_outs.UNSUCCESSFUL, MOST_EXAMINED + 1)
    items = filter(None, map(tx.executions.summary, failed))
    return len(failed) > MOST_EXAMINED or any(
        best_try(tx, step_run(each)).succeeded for each in items
    )


def _has_children(tx: Tx, parent: Execution, job: str) -> bool:
    """Whether *job* was a workflow or a fan-out when *parent* pinned it.

    A job renamed since then counts as one.
    """
    revision = parent.plan.revisions.get(job) if parent.plan else None
    return revision is None or tx.jobs.definition(revision).has_children


def step_run(execution: ExecutionSummary) -> StepRun:
    return StepRun(execution.id, execution.job_name, execution.status)
