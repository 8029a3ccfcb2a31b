"""A job's typed parameters."""

import json
import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from oncegate.domain.errors import Invalid, InvalidParams
from oncegate.domain.messages import message
from oncegate.domain.patterns import MAX_MATCHED, repeats_a_repeat
from oncegate.domain.text import MAX_LABEL, suggestion

Value = bool | int | float | str

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,63}")
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")  # neither fits in an environment variable
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


class ParamType(StrEnum):
    STRING = "string"
    INTEGER = "integer"
    NUMBER = "number"
    BOOLEAN = "boolean"


@dataclass(frozen=True, slots=True)
class Param:
    name: str
    type: ParamType = ParamType.STRING
    required: bool = False
    default: Value | None = None
    choices: tuple[Value, ...] = ()
    pattern: str | None = None
    description: str = ""

    def __post_init__(self) -> None:
        if not _NAME.fullmatch(self.name):
            raise Invalid("A parameter's name is a letter, then up to 63 letters, digits or _.")
        if self.pattern is not None:
            if self.type is not ParamType.STRING:
                raise Invalid("Only a string parameter can have a pattern.")
            try:
                re.compile(self.pattern)
            except re.error as error:
                raise Invalid(f"The pattern is not a regular expression: {error}.") from None
            if repeats_a_repeat(self.pattern):
                raise Invalid(
                    "The pattern repeats a repeat, as (a+-?)+ does, which a short value could keep "
                    "busy for hours; write it like a+(-a+)*."
                )
        if self.required and self.default is not None:
            raise Invalid("A required parameter cannot have a default.")
        for value in (*self.choices, self.default):
            if value is not None and (fault := self._fault(value)):
                rule = fault.removeprefix(f"The parameter {self.name!r} ")
                raise Invalid(f"The default and the choices {rule}")
            if value is not None and self.pattern and not re.fullmatch(self.pattern, str(value)):
                raise Invalid("The default and the choices must match the job's pattern.")

    def check(self, value: object) -> Value:
        """Apply every rule but the pattern, which is matched elsewhere: see `require_matched`."""
        # The refusal never repeats the value, which the service door must not show.
        if fault := self._fault(value):
            raise InvalidParams(fault)
        assert isinstance(value, Value)  # noqa: S101
        return int(value) if self.type is ParamType.INTEGER else value

    def read(self, text: str) -> Value:
        """The value that *text* spells, or else the text, for `check` to refuse."""
        try:
            match self.type:
                case ParamType.INTEGER:
                    return int(text)
                case ParamType.NUMBER:
                    return int(text) if text.strip().lstrip("+-").isdigit() else float(text)
                case ParamType.BOOLEAN:
                    return _BOOLEANS[text.strip().lower()]
        except (ValueError, KeyError):
            pass
        return text

    def _fault(self, value: object) -> str | None:
        name = repr(self.name)
        if not _is(self.type, value):
            return message(
                "param_type",
                "The parameter %(name)s must be of type %(type)s.",
                name=name,
                type=self.type,
            )
        if self.choices and value not in self.choices:
            return message(
                "param_choices",
                "The parameter %(name)s must be among the job's choices.",
                name=name,
            )
        if self.pattern is not None and len(str(value)) > MAX_MATCHED:
            return message(
                "param_length",
                "The parameter %(name)s must be at most %(most)s characters long.",
                name=name,
                most=MAX_MATCHED,
            )
        return None


@dataclass(frozen=True, slots=True)
class PatternCheck:
    """A caller's text, and the pattern that it must match."""

    name: str
    pattern: str
    text: str = field(repr=False)

    def mismatch(self) -> InvalidParams:
        return InvalidParams(
            message(
                "param_pattern",
                "The parameter %(name)s must match the job's pattern.",
                name=repr(self.name),
            )
        )

    def too_slow(self) -> InvalidParams:
        return InvalidParams(
            message(
                "param_pattern_slow",
                "The parameter %(name)s took too long to match against the job's pattern.",
                name=repr(self.name),
            )
        )


class Unmatched(Exception):
    """These checks must be made, outside any transaction, before the job can start."""

    def __init__(self, checks: Sequence[PatternCheck]) -> None:
        self.checks = checks


def require_matched(
    params: Sequence[Param], given: Mapping[str, object], matched: Collection[PatternCheck]
) -> None:
    """Raise `Unmatched` if a given value has a pattern, and that check is not among *matched*."""
    checks = [
        PatternCheck(param.name, param.pattern, str(param.check(given[param.name])))
        for param in params
        if param.pattern is not None and param.name in given
    ]
    if missing := [check for check in checks if check not in matched]:
        raise Unmatched(missing)


def _is(kind: ParamType, value: object) -> bool:
    match value:
        case bool():
            return kind is ParamType.BOOLEAN
        case int():
            return kind in (ParamType.INTEGER, ParamType.NUMBER)
        case float() if math.isfinite(value):
            return kind is ParamType.NUMBER or (kind is ParamType.INTEGER and value.is_integer())
        case str():
            return kind is ParamType.STRING and not _NOT_TEXT.search(value)
    return False


def resolve(params: Sequence[Param], given: Mapping[str, object]) -> dict[str, Value]:
    """What a run receives: the given values, checked, and the defaults of the others."""
    known = {param.name for param in params}
    for name in given:
        if name not in known:
            raise InvalidParams(
                f"The job has no parameter {name[:MAX_LABEL]!r}{suggestion(name, known)}"
            )
    values = {}
    for param in params:
        if param.name in given:
            values[param.name] = param.check(given[param.name])
        elif param.default is not None:
            values[param.name] = param.check(param.default)
        elif param.required:
            raise InvalidParams(
                message(
                    "param_required", "The parameter %(name)s is required.", name=repr(param.name)
                )
            )
    return values


def from_texts(params: Sequence[Param], texts: Mapping[str, object]) -> dict[str, object]:
    """Values typed on a command line or into a form, as the types that the job declares."""
    known = {param.name: param for param in params}
    return {
        name: known[name].read(text) if name in known and isinstance(text, str) else text
        for name, text in texts.items()
    }


def to_text(value: Value) -> str:
    return value if isinstance(value, str) else json.dumps(value)
