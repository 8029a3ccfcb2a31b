"""Validation of a workflow against the jobs that its steps name, at every level of nesting."""

from collections.abc import Callable, Iterable, Mapping

from oncegate.domain import lookups
from oncegate.domain.errors import Invalid, InvalidParams
from oncegate.domain.jobs.jobs import Definition
from oncegate.domain.jobs.params import Param, ParamType
from oncegate.domain.jobs.steps import Source, Step, Workflow
from oncegate.domain.messages import message
from oncegate.domain.text import MAX_LABEL, suggestion
from oncegate.domain.values import replace

MAX_LEVELS = 5
MAX_EXPANDED = 1000
"""The most steps, counting those of nested workflows. Five levels of 200 would be billions."""

Lookup = Callable[[str], Definition | None]

# Pairs of types that may be compatible, which only the actual value shows: a string may hold a
# date, and a number may be an integer.
_MAY_FIT = ({ParamType.STRING, ParamType.DATE}, {ParamType.INTEGER, ParamType.NUMBER})


def jobs_used(workflow: Definition, lookup: Lookup) -> set[str]:
    """Return the names of all jobs that *workflow* can run.

    Refuses cycles and oversized workflows.
    """
    used, count = set(), 0
    pending: list[tuple[Definition, tuple[str, ...]]] = [(workflow, (workflow.name,))]
    while pending:
        definition, path = pending.pop()
        for step in steps_of(definition).values():
            used.add(step.job)
            count += 1
            _require_within_limits(workflow.name, path, step.job, count)
            if (job := lookup(step.job)) and isinstance(job.target, Workflow):
                pending.append((job, (*path, step.job)))
    return used


def check(workflows: Iterable[Definition], lookup: Lookup, *, all_known: bool) -> None:
    """Validate each step against its job. An unknown job is an error only if *all_known*."""
    for workflow in workflows:
        jobs_used(workflow, lookup)
        for name, step in steps_of(workflow).items():
            try:
                if job := workflow.inline.get(name) or lookup(step.job):
                    _check_values(workflow, step, job, lookup)
                elif all_known:
                    raise Invalid(f"There is no job {step.job[:MAX_LABEL]!r}.")
            except (Invalid, InvalidParams) as error:
                raise Invalid(f"Job {workflow.name!r}, step {name!r}: {error.detail}") from None


def steps_of(definition: Definition) -> Mapping[str, Step]:
    return definition.target.steps if isinstance(definition.target, Workflow) else {}


def _require_within_limits(root: str, path: tuple[str, ...], job: str, count: int) -> None:
    if job in path:
        cycle = " -> ".join((*path[path.index(job) :], job))
        raise Invalid(message("workflow_cycle", "Workflows form a cycle: %(cycle)s.", cycle=cycle))
    if len(path) > MAX_LEVELS:
        raise Invalid(
            message(
                "workflow_too_deep",
                "Workflows are nested more than %(most)s levels deep: %(path)s.",
                most=MAX_LEVELS,
                path=" -> ".join(path),
            )
        )
    if count > MAX_EXPANDED:
        raise Invalid(
            message(
                "workflow_too_large",
                "With its nested workflows, %(job)s has more than %(most)s steps.",
                job=repr(root),
                most=MAX_EXPANDED,
            )
        )


def _check_values(workflow: Definition, step: Step, job: Definition, lookup: Lookup) -> None:
    wanted = {param.name: param for param in job.rules.params}
    for name, value in step.params.items():
        if name not in wanted:
            hint = suggestion(name, wanted)
            raise Invalid(f"The job {job.name!r} has no parameter {name[:MAX_LABEL]!r}{hint}")
        if name in step.item_params:
            _check_items(workflow, step, step.item_params[name], wanted[name])
        elif isinstance(value, Source):
            _check_source(workflow, value, wanted[name], lookup)
        else:
            wanted[name].check_literal(value)
    if isinstance(step.for_each, Source):
        _check_source(workflow, step.for_each, Param("for_each", ParamType.LIST), lookup)
    for param in wanted.values():
        if param.required and param.name not in step.params:
            raise Invalid(f"The job {job.name!r} requires the parameter {param.name!r}.")


def _check_items(workflow: Definition, step: Step, path: str, wanted: Param) -> None:
    """Validate what is known of the values that a parameter takes from the items."""
    if isinstance(step.for_each, list):
        for index, item in enumerate(step.for_each):
            try:
                if (value := lookups.find({"item": item}, path, must_exist=True)) is not None:
                    wanted.check_literal(value)
            except InvalidParams as error:
                raise Invalid(f"Item {index}: {error.detail}") from None
    elif step.for_each is not None and step.for_each.step is None:
        given = next(each for each in workflow.rules.params if [each.name] == step.for_each.keys)
        if given.type is ParamType.LIST:
            as_text = replace(given, type=ParamType.STRING, default=None, choices=())
            _check_param(as_text, step.for_each.path, wanted)


def _check_source(workflow: Definition, source: Source, wanted: Param, lookup: Lookup) -> None:
    if source.step is not None:
        step = steps_of(workflow)[source.step]
        earlier = lookup(step.job)
        if step.for_each is None and earlier and isinstance(earlier.target, Workflow):
            raise Invalid(f"The step {source.step!r} is a workflow, which has no result.")
        return
    given = next(param for param in workflow.rules.params if [param.name] == source.keys)
    _check_param(given, source.path, wanted)


def _check_param(given: Param, path: str, wanted: Param) -> None:
    if wanted.secret and not given.secret:
        raise Invalid(f"The parameter {wanted.name!r} is secret, so {path!r} must be secret too.")
    if wanted.any_type:
        return
    if given.type is not wanted.type and {given.type, wanted.type} not in _MAY_FIT:
        raise Invalid(
            f"The parameter {wanted.name!r} is of type {wanted.type}, "
            f"but {path!r} is of type {given.type}."
        )
