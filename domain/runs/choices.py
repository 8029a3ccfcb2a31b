"""A parameter's choices that come from another job's result."""

from collections.abc import Iterator
from contextlib import suppress

from oncegate.domain import lookups
from oncegate.domain.errors import InvalidParams
from oncegate.domain.jobs.params import Param, ParamType, Scalar, Value
from oncegate.domain.messages import message
from oncegate.domain.runs.masking import MASKED


def listed(param: Param, result: object, path: str) -> tuple[Scalar, ...]:
    """Return the choices in the list at *path* of a *result* whose secrets are masked."""
    with suppress(InvalidParams):
        if isinstance(items := lookups.find(result, path), list):
            return tuple(dict.fromkeys(_usable(param, items)))
    return ()


def require_among(param: Param, choices: tuple[Scalar, ...], value: Value) -> None:
    """Refuse a value that is not a choice. Unlike `Param.choices`, an empty list allows nothing."""
    if set(value if isinstance(value, list) else [value]) <= set(choices):
        return
    if choices:
        raise InvalidParams(param.not_a_choice())
    raise InvalidParams(
        message(
            "param_no_choices",
            "The parameter %(name)s has no choices now: the job that lists them has returned none.",
            name=repr(param.name),
        )
    )


def _usable(param: Param, items: list[object]) -> Iterator[Scalar]:
    """Leave out the items that hold a masked secret, or that the parameter would refuse."""
    for item in items:
        if isinstance(item, Scalar) and MASKED.decode() not in str(item):
            with suppress(InvalidParams):
                param.check([item] if param.type is ParamType.LIST else item)
                yield item
