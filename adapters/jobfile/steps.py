"""The key `steps`, in a job file or as a keyword of `gate.workflow`."""

import math
from collections.abc import Mapping
from datetime import date, datetime

from oncegate.adapters.jobfile import rules
from oncegate.adapters.jobfile.mistakes import Mistakes, quoted
from oncegate.adapters.jobfile.params import params
from oncegate.adapters.jobfile.values import (
    Readers,
    Values,
    accepted,
    boolean,
    entries,
    integer,
    keys,
    record,
    several,
    table,
    text,
    trimmed,
    word,
)
from oncegate.domain.errors import Invalid
from oncegate.domain.jobs.jobs import Definition
from oncegate.domain.jobs.params import Value
from oncegate.domain.jobs.steps import MAX_ITEMS, Source, Step, When, Workflow, require_step_count
from oncegate.ports.calendar import Calendar

NOT_FOR_WORKFLOWS = ("pool", "retries", "runs_on", "runs_on_each", "max_parallel", "fail_fast")


def workflow(value: object) -> Workflow:
    written = table(value)
    require_step_count(len(written))
    steps = entries(written.items(), lambda name, step: (name, Step(**record(step, _STEP, "job"))))
    return Workflow(dict(steps))


def definition(name: str, options: Mapping[str, object], calendar: Calendar) -> Definition:
    """A workflow that is defined in code. Raises one `Invalid` that lists all its mistakes."""
    if not isinstance(name, str) or options["steps"] is None:
        raise Invalid('A workflow needs a name and steps, as in gate.workflow("nightly", {...}).')
    mistakes = Mistakes()
    readers = {**rules.readers(calendar), "steps": workflow, "params": params}
    own = keys({key: each for key, each in options.items() if each is not None}, readers, mistakes)
    target, values = accepted(own).get("steps"), own_rules(own, own, mistakes)
    if job := rules.assemble(name, target, values, calendar, mistakes):
        return job
    place = f"Workflow {quoted(name)}"
    raise mistakes.refusal(lambda where: f"{place}, key {quoted(*where)}" if where else place)


def own_rules(values: Values, own: Values, mistakes: Mistakes) -> Values:
    """A workflow's keys. Those that only mean something for a run are left to its steps' jobs."""
    for key in NOT_FOR_WORKFLOWS:
        if key in own:
            mistakes.add("A workflow does not take this key; set it on its steps' jobs.", key)
    ignored = {*NOT_FOR_WORKFLOWS, *({"isolate"} - own.keys())}
    return {"timeout": None} | {key: value for key, value in values.items() if key not in ignored}


def _params(value: object) -> dict[str, Value | Source]:
    return dict(entries(table(value).items(), lambda name, item: (name, _value(item))))


def _value(value: object) -> Value | Source:
    return _source(value) if isinstance(value, Mapping) else _literal(value)


def _for_each(value: object) -> list[Value | Mapping[str, Value]] | Source:
    if isinstance(value, Mapping):
        return _source(value)
    if not isinstance(value, list | tuple | range):
        raise Invalid('The value must be a list, or a table like { from = "steps.list.ids" }.')
    if len(value) > MAX_ITEMS:
        raise Invalid(f"The list has {len(value)} items, and the limit is {MAX_ITEMS}.")
    return list(several(list(value), _item))


def _item(value: object) -> Value | Mapping[str, Value]:
    if isinstance(value, Mapping):
        return dict(entries(table(value).items(), lambda key, each: (key, _literal(each))))
    return _literal(value)


def _source(value: object) -> Source:
    return Source(record(value, {"from": trimmed}, "from")["from"])


def _literal(value: object) -> Value:
    match value:
        case str():
            return text(value)
        case int():
            return value
        case float() if math.isfinite(value):
            return float(value)
        case date() if not isinstance(value, datetime):
            return value.isoformat()
        case list() | tuple():
            return list(several(value, text))
    raise Invalid(
        'A value is text, a number, a boolean, a date, a list of text or { from = "params.NAME" }.'
    )


_STEP: Readers = {
    "job": trimmed,
    "after": lambda value: tuple(dict.fromkeys(several(value, trimmed))),
    "inputs": lambda value: tuple(dict.fromkeys(several(value, trimmed))),
    "when": word(When),
    "params": _params,
    "for_each": _for_each,
    "max_parallel": integer,
    "fail_fast": boolean,
}
