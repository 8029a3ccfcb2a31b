"""A job's `params` table."""

from oncegate.adapters.jobfile.mistakes import Mistakes
from oncegate.adapters.jobfile.values import (
    Readers,
    boolean,
    record,
    several,
    table,
    text,
    trimmed,
    word,
)
from oncegate.domain.errors import Invalid
from oncegate.domain.params import Param, ParamType, Value


def params(value: object) -> dict[str, Param]:
    mistakes, found = Mistakes(), {}
    for name, item in table(value).items():
        with mistakes.under(name):
            found[name] = Param(name, **record(item, READERS))
    mistakes.raise_any()
    return found


def _value(value: object) -> Value:
    if not isinstance(value, Value):
        raise Invalid("The value must be text in quotes, a number, true or false.")
    return float(value) if isinstance(value, float) else value


def _choices(value: object) -> tuple[Value, ...]:
    # To a Param, no choices means any value: the opposite of what an empty list says.
    if not (isinstance(value, list) and value):
        raise Invalid("The value must be a list of at least one choice.")
    return several(value, _value)


READERS: Readers = {
    "type": word(ParamType),
    "required": boolean,
    "default": _value,
    "choices": _choices,
    "pattern": text,
    "description": trimmed,
}
