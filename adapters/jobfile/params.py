"""A job's `params` table."""

from collections.abc import Mapping
from datetime import date, datetime

from oncegate.adapters.jobfile.mistakes import Mistakes
from oncegate.adapters.jobfile.values import (
    Readers,
    Values,
    boolean,
    entries,
    record,
    several,
    table,
    text,
    trimmed,
    word,
)
from oncegate.domain.errors import Invalid
from oncegate.domain.jobs.params import ChoicesFrom, Param, ParamType, Scalar, Value, as_json


def params(value: object) -> dict[str, Param]:
    found = entries(table(value).items(), lambda name, item: _param(name, record(item, READERS)))
    return {param.name: param for param in found}


def literal_values(value: object) -> dict[str, Value]:
    """A table that gives values to parameters."""

    def read(name: str, item: object) -> tuple[str, Value]:
        if isinstance(item, list | tuple):
            return name, list(several(item, text))
        return name, scalar.isoformat() if isinstance(scalar := _value(item), date) else scalar

    return dict(entries(table(value).items(), read))


def _param(name: str, keys: Values) -> Param:
    """TOML's dates become text, which is how a date parameter holds them."""
    if isinstance(keys.get("default"), date):
        if keys.get("type") is not ParamType.DATE:
            mistakes = Mistakes()
            mistakes.add('A date needs type = "date"; to mean text, put it in quotes.', "default")
            raise mistakes
        keys["default"] = as_json(keys["default"])
    if isinstance(keys.get("choices"), ChoicesFrom):
        keys["choices_from"] = keys.pop("choices")
    keys["choices"] = tuple(map(as_json, keys.get("choices", ())))
    return Param(name, **keys)


def _default(value: object) -> Scalar | date | tuple[str, ...]:
    return several(value, text) if isinstance(value, list) else _value(value)


def _value(value: object) -> Scalar | date:
    if isinstance(value, datetime) or not isinstance(value, Scalar | date):
        raise Invalid("The value must be text in quotes, a number, true, false or a date.")
    return float(value) if isinstance(value, float) else value


def _number(value: object) -> int | float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise Invalid("The value must be a number, without quotes.")
    return float(value) if isinstance(value, float) else value


def _choices(value: object) -> tuple[Scalar | date, ...] | ChoicesFrom:
    if isinstance(value, Mapping):
        return ChoicesFrom(record(value, {"from": trimmed}, "from")["from"])
    # An empty list says that nothing is allowed, but a Param with no choices allows anything.
    if not (isinstance(value, list) and value):
        raise Invalid("The value must be a list of at least one choice.")
    return several(value, _value)


READERS: Readers = {
    "type": word(ParamType),
    "required": boolean,
    "default": _default,
    "secret": boolean,
    "choices": _choices,
    "pattern": text,
    "description": trimmed,
    "min": _number,
    "max": _number,
}
