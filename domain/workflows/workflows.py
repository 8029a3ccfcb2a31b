"""The course of a workflow: which steps start or are skipped, and how it ends.

All of it follows from the definition and from the steps' stored executions, so a workflow keeps no
state of its own that could disagree with them.
"""

from collections.abc import Callable, Mapping
from datetime import datetime
from enum import Enum, auto

from oncegate.domain import lookups
from oncegate.domain.errors import InvalidParams
from oncegate.domain.jobs.steps import Step, When, Workflow
from oncegate.domain.messages import message
from oncegate.domain.runs import results
from oncegate.domain.runs.executions import Outcome, Status, Wait
from oncegate.domain.values import Frozen


class StepRun(Frozen):
    """What a workflow needs to know of a step's execution."""

    id: str
    job_name: str
    status: Status
    waiting_for: Wait | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None
    has_result: bool = False

    @property
    def kept(self) -> bool:
        """Whether the step was skipped because it succeeded in the run being resumed."""
        return self.status is Status.SKIPPED and self.has_result

    @property
    def succeeded(self) -> bool:
        return self.status is Status.SUCCESS or self.kept


class Fate(Enum):
    WAITING = auto()
    """A step that this one comes after has not ended."""
    DUE = auto()
    UNDER_WAY = auto()
    SUCCEEDED = auto()
    FAILED = auto()
    NOT_NEEDED = auto()
    """The step is skipped because its `when` condition is not met."""


_ENDED = (Fate.SUCCEEDED, Fate.FAILED, Fate.NOT_NEEDED)


def fates(workflow: Workflow, runs: Mapping[str, StepRun]) -> dict[str, Fate]:
    """Return the state of each step, in topological order."""
    found: dict[str, Fate] = {}
    failed_or_downstream: set[str] = set()
    for name, step in workflow.in_order():
        before = [found[each] for each in step.after]
        after_failure = not failed_or_downstream.isdisjoint(step.after)
        is_wanted = {
            When.SUCCESS: all(each is Fate.SUCCEEDED for each in before),
            When.FAILURE: after_failure,
            When.ALWAYS: True,
        }[step.when]
        run = runs.get(name)
        if run and run.succeeded:
            found[name] = Fate.SUCCEEDED
        elif not all(each in _ENDED for each in before):
            found[name] = Fate.WAITING
        elif not is_wanted:
            found[name] = Fate.NOT_NEEDED
        elif run is None:
            found[name] = Fate.DUE
        else:
            found[name] = Fate.FAILED if run.status.final else Fate.UNDER_WAY
        if after_failure or found[name] is Fate.FAILED:
            failed_or_downstream.add(name)
    return found


def outcome(fates: Mapping[str, Fate]) -> Outcome | None:
    """Return the workflow's outcome, or None while any step has not ended."""
    if not all(fate in _ENDED for fate in fates.values()):
        return None
    if failed := [name for name, fate in fates.items() if fate is Fate.FAILED]:
        reason = message("steps_failed", "Steps that failed: %(steps)s.", steps=", ".join(failed))
        return Outcome(Status.FAILED, reason)
    return Outcome(Status.SUCCESS)


def reusable(workflow: Workflow, earlier: Mapping[str, StepRun]) -> dict[str, StepRun]:
    """Return the earlier runs that a resume keeps or reruns: those with no step to rerun upstream.

    When a step is rerun, the steps that follow it are rerun too, including clean-up steps.
    """
    same = {
        name: run
        for name, run in earlier.items()
        if name in workflow.steps and workflow.steps[name].job == run.job_name
    }
    settled, found = set[str](), {}
    for name, fate in fates(workflow, same).items():
        if settled.issuperset(workflow.steps[name].after):
            if fate in (Fate.SUCCEEDED, Fate.NOT_NEEDED):
                settled.add(name)
            if fate in (Fate.SUCCEEDED, Fate.FAILED):
                found[name] = same[name]
    return found


def values(
    step: Step, params: Mapping[str, object], result_of: Callable[[str], str | None]
) -> dict[str, object]:
    """Resolve a step's parameter values. The caller must still validate them against the job.

    If a workflow parameter was not sent, the step's default applies. A key that is missing from a
    result is refused, because the earlier step did not return what the workflow relies on.
    """
    document = _document(step, params, result_of)
    found = {
        name: lookups.find(document, source.path, must_exist=source.step is not None)
        for name, source in step.sources.items()
    }
    return lookups.without_nulls({**step.params, **found})


def secrets_among(
    given: Mapping[str, object],
    step: Step,
    shown_params: Mapping[str, object],
    shown_result_of: Callable[[str], str | None],
) -> frozenset[str]:
    """Return the names of a step's values that are masked or hidden at their source."""
    document = _document(step, shown_params, shown_result_of)

    def is_shown(path: str, value: object) -> bool:
        try:
            return lookups.find(document, path) == value
        except InvalidParams:  # Masking a key has made the path ambiguous.
            return False

    taken = ((name, source) for name, source in step.sources.items() if name in given)
    return frozenset(name for name, source in taken if not is_shown(source.path, given[name]))


def _document(
    step: Step, params: Mapping[str, object], result_of: Callable[[str], str | None]
) -> dict[str, object]:
    """Build the document in which the step's `from` paths are looked up."""
    read = {source.step for source in step.sources.values() if source.step}
    return {"params": params, "steps": {name: results.decode(result_of(name)) for name in read}}
