"""The course of a workflow: which steps start or are skipped, and how it ends.

All of it follows from the definition and from the steps' stored executions, so a workflow keeps no
state of its own that could disagree with them.
"""

from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from enum import Enum, auto
from typing import NamedTuple, Self

from oncegate.domain import lookups
from oncegate.domain.jobs.steps import DEFAULT_PARALLEL, Source, Step, When, Workflow
from oncegate.domain.messages import message
from oncegate.domain.runs import results
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.domain.runs.items import FanOut, Item
from oncegate.domain.values import Frozen, Hidden
from oncegate.domain.workflows import fan_outs


class Affected(NamedTuple):
    """A workflow or a fan-out that may be able to advance."""

    id: str
    step: str | None = None
    """The step that has ended, if that is the reason."""


class StepRun(Frozen):
    """What a workflow needs to know of a step's execution."""

    id: str
    job_name: str
    status: Status
    waiting_for: str | None = None
    """As callers see it: a `Wait`, or "poll"."""
    started_at: datetime | None = None
    ended_at: datetime | None = None
    has_result: bool = False
    item_count: int | None = None

    @property
    def kept(self) -> bool:
        """Whether the step was skipped because it succeeded in the run being resumed."""
        return self.status is Status.SKIPPED and self.has_result

    @property
    def succeeded(self) -> bool:
        return self.status is Status.SUCCESS or self.kept


RunOf = Callable[[str], StepRun | None]
"""Looks up a step's execution by the step's name."""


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


def due(fates: Mapping[str, Fate], runs: Mapping[str, StepRun]) -> dict[str, Fate]:
    """Return the steps that must now be started or skipped."""
    decided = (Fate.DUE, Fate.NOT_NEEDED)
    return {name: fate for name, fate in fates.items() if fate in decided and name not in runs}


def due_after(workflow: Workflow, ended: Iterable[str], run_of: RunOf) -> dict[str, Fate]:
    """`due` among the dependents of the *ended* steps. It looks up only the runs that decide."""
    found = {}
    for name in dict.fromkeys(each for step in ended for each in workflow.dependents[step]):
        step = workflow.steps[name]
        # Steps tend to end in their written order, so the last is the likeliest to be under way.
        if not all((run := run_of(each)) and run.status.final for each in reversed(step.after)):
            continue
        if run_of(name) is None:
            found[name] = Fate.DUE if _is_wanted(workflow, step, run_of) else Fate.NOT_NEEDED
    return found


def _is_wanted(workflow: Workflow, step: Step, run_of: RunOf) -> bool:
    """Whether the `when` of a step is met, once all the steps before it have ended."""
    if step.when is When.SUCCESS:
        return all((run := run_of(each)) and run.succeeded for each in step.after)
    if step.when is When.ALWAYS:
        return True
    seen, pending = set(step.after), list(step.after)
    while pending:
        name = pending.pop()
        earlier, run = workflow.steps[name], run_of(name)
        # A step with `when = "failure"` can only fail after another, which this search finds.
        unsuccessful = earlier.when is not When.FAILURE and not (run and run.succeeded)
        if unsuccessful and _is_wanted(workflow, earlier, run_of):
            return True
        pending += (each for each in earlier.after if each not in seen)
        seen.update(earlier.after)
    return False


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


class StepValues(Frozen):
    """The documents in which a step's `from` paths are looked up, whole and masked."""

    step: Step
    whole: Hidden[Mapping[str, object]]
    shown: Mapping[str, object]

    @classmethod
    def of(
        cls,
        step: Step,
        params: Mapping[str, object],
        step_results: Mapping[str, str | None],
        shown_params: Mapping[str, object],
        shown_results: Mapping[str, str | None],
    ) -> Self:
        whole = _decoded(step_results)
        shown = whole if shown_results == step_results else _decoded(shown_results)
        return cls(
            step, {"params": params, "steps": whole}, {"params": shown_params, "steps": shown}
        )

    def params(self) -> dict[str, object]:
        """The parameter values, without those from an item. The caller must still validate them.

        If a workflow parameter was not sent, the step's default applies. A key that is missing from
        a result is refused, because the earlier step did not return what the workflow relies on.
        """
        literal = {k: v for k, v in self.step.params.items() if not isinstance(v, Source)}
        found = {
            name: lookups.find(self.whole, source.path, must_exist=source.step is not None)
            for name, source in self.step.sources.items()
        }
        return lookups.without_nulls(literal | found)

    def secrets_among(self, given: Mapping[str, object]) -> frozenset[str]:
        """Return the names of the values that are masked or hidden at their source."""
        return frozenset(
            name
            for name, source in self.step.sources.items()
            if name in given and lookups.find_if_clear(self.shown, source.path) != given[name]
        )

    def items(self) -> list[Item]:
        """The list of `for_each`. Raises `InvalidParams` if it is no list, or is too long."""
        listed = self.step.for_each
        if not isinstance(listed, Source):
            return [Item(each, each) for each in listed or ()]
        found = lookups.find(self.whole, listed.path, must_exist=True)
        return fan_outs.items_of(found, lookups.find_if_clear(self.shown, listed.path), listed.path)

    def fan_out(self, secret_params: frozenset[str]) -> FanOut:
        step, listed = self.step, self.step.for_each
        param = listed.keys[0] if isinstance(listed, Source) and listed.step is None else None
        return FanOut(
            step.max_parallel or DEFAULT_PARALLEL,
            bool(step.fail_fast),
            step.item_params,
            is_secret=param in secret_params,
        )


def _decoded(step_results: Mapping[str, str | None]) -> dict[str, object]:
    return {name: results.decode(result) for name, result in step_results.items()}
