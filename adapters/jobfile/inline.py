"""Steps that carry their own target. Each is read as a job that only its workflow can start."""

from collections.abc import Callable, Mapping
from pathlib import Path

from oncegate.adapters.jobfile import rules, signatures, steps, targets
from oncegate.adapters.jobfile.mistakes import Mistakes, quoted
from oncegate.adapters.jobfile.values import Values, key_of, keys
from oncegate.domain.jobs import inline
from oncegate.domain.jobs.jobs import Definition
from oncegate.domain.jobs.params import Param
from oncegate.domain.jobs.steps import Source, Step
from oncegate.domain.jobs.targets import Function
from oncegate.domain.text import nearest
from oncegate.domain.values import replace
from oncegate.domain.workflows.nesting import steps_of
from oncegate.ports.calendar import Calendar

Functions = dict[str, Callable[..., object]]
ReadJob = Callable[[str, Values], Definition | None]
"""Reads a job's table under the given name, and raises its mistakes."""

KINDS = ("command", "http", "python", "device")
FOR_THE_WORKFLOW = (
    *("schedule", "at", "timezone", "misfire", "calendar", "except", "on", "idempotency_ttl"),
    *("group", "retention", "expect_success_within", "renamed_from", "steps"),
)
"""The keys of a job that an inline step refuses."""
_APPLIED_ONCE = ("params", "description", "approval", "overlap", "notify")
"""In `[defaults]`, these keys apply to the workflow and are not repeated for its inline steps."""
_OF_FAN_OUT = ("max_parallel", "fail_fast")


def split(name: str, job: object, mistakes: Mistakes) -> tuple[object, dict[str, Values]]:
    """Take the keys of each inline step's job out of a workflow's table as it was written.

    Returns the table, in which each step now names its job, and those keys by step.
    """
    written = job if isinstance(job, Mapping) else {}
    key = next((each for each in written if key_of(each) == "steps"), None)
    if key is None or not isinstance(written[key], Mapping):
        return job, {}
    tables, carried = dict(written[key]), {}
    for step, table in tables.items():
        if isinstance(table, Mapping) and _is_inline(str(step), table, mistakes):
            carried[str(step)] = _keys_of_job(str(step), table, mistakes)
            own = {each: table[each] for each in table if _is_of_step(each, table)}
            tables[step] = own | {"job": inline.job_name(name, step)}
    return {**written, key: tables}, carried


def defaults_for_steps(defaults: Values) -> Values:
    return {key: defaults[key] for key in defaults.keys() - {*FOR_THE_WORKFLOW, *_APPLIED_ONCE}}


def joined(
    workflow: Definition | None, carried: Mapping[str, Values], read: ReadJob, mistakes: Mistakes
) -> Definition | None:
    """Read the keys that `split` took out, and return the workflow with its inline steps."""
    found = {}
    for step, written in carried.items():
        with mistakes.under("steps", step):
            if (job := read("step", written)) and workflow:
                found[step] = _as_step(job, workflow, step)
    return replace(workflow, inline=found) if workflow and found else workflow


def workflow_in_code(
    name: str, options: Mapping[str, object], folder: Path, calendar: Calendar
) -> tuple[Definition, Functions]:
    """Read the arguments of `gate.workflow`. Also return its steps' functions, by job name."""
    readers = {**targets.readers(folder), **rules.readers(calendar, folder)}

    def read(job: str, written: Values) -> Definition | None:
        if callable(function := written.get("python")):
            rest = {key: value for key, value in written.items() if key != "python"}
            return signatures.definition(job, function, rest, calendar)
        found = Mistakes()
        own = keys(written, readers, found)
        definition = rules.assemble(job, targets.target(own, own, found), own, calendar, found)
        found.raise_any()
        return definition

    mistakes = Mistakes()
    table, carried = split(name, options, mistakes)
    assert isinstance(table, Mapping)  # noqa: S101
    workflow = joined(steps.definition(name, table, calendar), carried, read, mistakes)
    if mistakes.found or workflow is None:
        raise mistakes.refusal(lambda where: f"Workflow {quoted(name)}, key {quoted(*where)}")
    return workflow, {
        job.name: carried[step]["python"]
        for step, job in workflow.inline.items()
        if isinstance(job.target, Function)
    }


def _as_step(job: Definition, workflow: Definition, step: str) -> Definition:
    """A function's signature declares its parameters. Any other job has those that it is given."""
    params = job.rules.params if isinstance(job.target, Function) else _params(workflow, step)
    own = replace(inline.inherit(job.rules, workflow.rules), params=params)
    return replace(job, name=inline.job_name(workflow.name, step), rules=own, is_inline=True)


def _params(workflow: Definition, step: str) -> tuple[Param, ...]:
    """A value that comes from one of the workflow's parameters keeps its type and secrecy."""
    declared = {f"params.{each.name}": each for each in workflow.rules.params}

    def declare(name: str, value: object) -> Param:
        if isinstance(value, Source) and (source := declared.get(value.path)):
            return Param(name, source.type, secret=source.secret)
        return Param(name, any_type=True)

    return tuple(declare(*each) for each in steps_of(workflow)[step].params.items())


def _is_inline(step: str, table: Mapping[str, object], mistakes: Mistakes) -> bool:
    named = {key_of(key): value for key, value in table.items()}
    if "job" not in named:
        return any(key in KINDS or nearest(key, KINDS) for key in named)
    if inline.workflow_of(str(named["job"])) is not None:
        mistakes.add("A job's name holds no '/'; an inline step cannot be named.", "steps", step)
    elif not named.keys().isdisjoint(KINDS):
        mistakes.add("A step has a 'job' or a target of its own, not both.", "steps", step)
    return False


def _keys_of_job(step: str, table: Mapping[str, object], mistakes: Mistakes) -> Values:
    found = {}
    for key, value in table.items():
        if key_of(key) in FOR_THE_WORKFLOW:
            mistakes.add("A step does not take this key; set it on a workflow.", "steps", step, key)
        elif not _is_of_step(key, table):
            found[key] = value
    return found


def _is_of_step(written: str, table: Mapping[str, object]) -> bool:
    """Without `for_each`, the keys of a fan-out are for the job's `runs_on_each`."""
    key = key_of(written)
    if key in _OF_FAN_OUT:
        return "for_each" in map(key_of, table)
    return key in Step.__struct_fields__ or bool(nearest(key, ["after", "when", "inputs"]))
