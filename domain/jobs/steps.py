"""A workflow as its author wrote it: steps, their order, and where their values come from."""

import re
from collections.abc import Mapping
from enum import StrEnum
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

from msgspec import field

from oncegate.domain.errors import Invalid
from oncegate.domain.jobs.params import Value
from oncegate.domain.text import MAX_LABEL, suggestion
from oncegate.domain.values import Frozen, Variant

MAX_STEPS = 200
MAX_PATH = 500
MAX_ITEMS = 10_000
"""The most items of one fan-out, counting those of the fan-outs that are nested in it."""
DEFAULT_PARALLEL, MAX_PARALLEL = 100, 1000

_NAME = re.compile(r"[^\W\d_][\w-]{0,99}")
_PATH = re.compile(r"params\.[^.]+|steps\.[^.]+(\.[^.]+)+|item(\.[^.]+)*")


class When(StrEnum):
    SUCCESS = "success"
    FAILURE = "failure"
    ALWAYS = "always"


class Source(Frozen):
    """A value that is taken from the workflow's parameters, an earlier step's result or an item."""

    path: str

    def __post_init__(self) -> None:
        if len(self.path) > MAX_PATH or not _PATH.fullmatch(self.path):
            raise Invalid(
                "A value comes from 'params.NAME', 'steps.STEP.KEY', 'item' or 'item.KEY'."
            )

    @property
    def is_item(self) -> bool:
        return self.path.partition(".")[0] == "item"

    @property
    def step(self) -> str | None:
        """The step whose result is read, if the value comes from one."""
        return self.path.split(".")[1] if self.path.startswith("steps.") else None

    @property
    def keys(self) -> list[str]:
        """The keys that lead to the value within the parameters or the step's result."""
        return self.path.split(".")[1 if self.step is None else 2 :]


class Step(Frozen):
    job: str
    """The name of the job that it runs, which may be another workflow."""
    after: tuple[str, ...] = ()
    """The steps that must have ended first."""
    when: When = When.SUCCESS
    """Whether the step runs after success, after a failure upstream, or always."""
    params: Mapping[str, Value | Source] = field(default_factory=dict)
    """Each is a literal, or a table like { from = "steps.extract.file" }."""
    for_each: list[Value | Mapping[str, Value]] | Source | None = None
    """A list, or a table like { from = "steps.list.ids" }. The job runs once for each item."""
    max_parallel: int | None = None
    """How many items may be under way at once. The default is 100."""
    fail_fast: bool | None = None
    """Whether no more items start once one has failed."""

    def __post_init__(self) -> None:
        require_parallel(self.max_parallel)
        if self.for_each is None:
            if self.item_params or self.max_parallel is not None or self.fail_fast is not None:
                raise Invalid(
                    "Only a step with 'for_each' takes 'max_parallel', 'fail_fast' "
                    "or a value from 'item'."
                )
        elif isinstance(self.for_each, Source) and self.for_each.is_item:
            raise Invalid("The list of 'for_each' comes from 'params.NAME' or 'steps.STEP.KEY'.")

    inputs: tuple[str, ...] = ()
    """The earlier steps whose files it finds in $ONCEGATE_INPUTS/STEP/."""

    @property
    def sources(self) -> dict[str, Source]:
        """The parameters that come from the workflow's parameters or from earlier steps."""
        taken = ((name, each) for name, each in self.params.items() if isinstance(each, Source))
        return {name: each for name, each in taken if not each.is_item}

    @property
    def item_params(self) -> dict[str, str]:
        """The path of each parameter that comes from the item."""
        taken = ((name, each) for name, each in self.params.items() if isinstance(each, Source))
        return {name: each.path for name, each in taken if each.is_item}

    @property
    def all_sources(self) -> list[Source]:
        """`sources`, and the source of the list."""
        listed = [self.for_each] if isinstance(self.for_each, Source) else []
        return [*self.sources.values(), *listed]

    @property
    def steps_read(self) -> set[str]:
        return {source.step for source in self.all_sources if source.step}


class Workflow(Variant, dict=True):
    steps: Mapping[str, Step]
    """Jobs to run in order, which makes this job a workflow."""

    def __post_init__(self) -> None:
        require_step_count(len(self.steps))
        for name, step in self.steps.items():
            self._check(name, step)
        upstream: dict[str, set[str]] = {}
        for name, step in self.in_order():
            upstream[name] = set(step.after).union(*(upstream[each] for each in step.after))
            for earlier in step.inputs:
                if earlier not in upstream[name]:
                    raise Invalid(
                        f"The step {name!r} has {earlier[:MAX_LABEL]!r} in its 'inputs', but does "
                        f"not come after such a step{suggestion(earlier, sorted(upstream[name]))}"
                    )
            for source in step.all_sources:
                if source.step is not None and source.step not in upstream[name]:
                    raise Invalid(
                        f"The step {name!r} takes a value from {source.path!r}, "
                        f"but does not come after a step {source.step!r}."
                    )

    @cached_property
    def dependents(self) -> Mapping[str, list[str]]:
        """For each step, the steps that name it in `after`."""
        found: dict[str, list[str]] = {name: [] for name in self.steps}
        for name, step in self.steps.items():
            for earlier in step.after:
                found[earlier].append(name)
        return found

    def in_order(self) -> list[tuple[str, Step]]:
        """Return the steps in topological order. Raises `Invalid` if they form a cycle."""
        graph = {name: step.after for name, step in self.steps.items()}
        try:
            return [(name, self.steps[name]) for name in TopologicalSorter(graph).static_order()]
        except CycleError as error:
            raise Invalid(f"The steps form a cycle: {' -> '.join(error.args[1])}.") from None

    def _check(self, name: str, step: Step) -> None:
        if not _NAME.fullmatch(name):
            raise Invalid(
                f"{name[:MAX_LABEL]!r} cannot name a step; "
                "use a letter, then up to 99 letters, digits, '_' or '-'."
            )
        for earlier in step.after:
            if earlier not in self.steps:
                raise Invalid(
                    f"The step {name!r} comes after {earlier[:MAX_LABEL]!r}, but there is no such "
                    f"step{suggestion(earlier, self.steps)}"
                )
        if step.when is When.FAILURE and not step.after:
            raise Invalid(f"The step {name!r} runs after a failure, so it needs 'after'.")


def require_step_count(count: int) -> None:
    if not 1 <= count <= MAX_STEPS:
        raise Invalid(f"A workflow has from 1 to {MAX_STEPS} steps.")


def require_parallel(count: int | None) -> None:
    if count is not None and not 1 <= count <= MAX_PARALLEL:
        raise Invalid(f"'max_parallel' must be from 1 to {MAX_PARALLEL}.")
