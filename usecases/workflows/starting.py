"""What the start of a step and the start of an item have in common."""

from collections.abc import Mapping

from oncegate.domain.errors import InvalidParams
from oncegate.domain.jobs.jobs import Job
from oncegate.domain.jobs.params import require_matched, resolve
from oncegate.domain.messages import message
from oncegate.domain.runs.causes import Cause, Parent, Start
from oncegate.domain.runs.executions import Execution
from oncegate.domain.values import replace
from oncegate.ports.transaction import Tx

Verdicts = Mapping[str | int, str | None]
"""The result of pattern matching, by step name or item index: an error message, or None."""


def place(parent: Execution, *, step: str | None = None, item: int | None = None) -> Parent:
    assert parent.plan is not None  # noqa: S101
    return Parent(parent.id, step, parent.trigger_type, parent.plan.revisions, item)


def child_of(parent: Execution, where: Parent, resumes: str | None) -> Start:
    return Start(
        Cause.STEP,
        parent.as_actor,
        slot=parent.scheduled_for,
        askers=parent.askers,
        parent=where,
        rerun_of=resumes,
        resumes=resumes,
    )


def at_revision(tx: Tx, job: Job, revision: int) -> Job:
    if job.revision == revision:
        return job
    definition = tx.jobs.definition(revision)
    return replace(job, revision=revision, rules=definition.rules, placement=definition.placement)


def obstacle(job: Job) -> str | None:
    """Return why no step or item of the job may start, or None."""
    if job.pruned:
        return message("step_job_pruned", "Its job has been removed.")
    return None if job.enabled else message("step_job_disabled", "Its job is disabled.")


def check_values(job: Job, wanted: Start, key: str | int, verdicts: Verdicts) -> None:
    """Raise `InvalidParams` for a wrong value, or `Unmatched` if patterns must be matched first."""
    declared = wanted.declared(job.rules)
    resolve(declared, wanted.params)
    if key not in verdicts:
        require_matched(declared, wanted.params, ())
    elif refusal := verdicts[key]:
        raise InvalidParams(refusal)
