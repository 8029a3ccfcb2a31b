"""A job's typed parameters."""

import json
import math
import re
from collections.abc import Collection, Mapping, Sequence
from datetime import date, datetime
from enum import StrEnum
from typing import TypeGuard

from oncegate.domain.errors import Invalid, InvalidParams
from oncegate.domain.lookups import MAX_PATH
from oncegate.domain.messages import message
from oncegate.domain.text import MAX_LABEL, suggestion
from oncegate.domain.values import Frozen, Hidden

Scalar = bool | int | float | str
Value = Scalar | list[str]
"""A value as it is sent and stored, which is JSON. A date is text such as 2027-01-31."""
Argument = Value | date
"""A value as a Python function receives it."""

MAX_ITEMS = 1000
MAX_MATCHED = 1000
"""The most characters in a value that has a pattern."""
MAX_VALUE_BYTES, MAX_TOTAL_BYTES = 128_000, 512_000
"""Size limits for parameters.

A command gets them in its environment, where Linux allows 128 KiB for each variable and macOS 1 MiB
in all. They apply to every job, because a workflow may pass its values on to a command.
"""

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,63}")
_CHOICES_PATH = re.compile(r"jobs(\.[^.]+){2,}")
# NUL and lone surrogates, which an environment variable cannot hold.
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


class SecretParam:
    """Marks a decorated job's parameter as secret: `password: Annotated[str, SecretParam]`."""


class ChoicesFrom(Frozen):
    """Takes a parameter's choices from the result of a job's latest success.

    In a decorated job: `host: Annotated[str, ChoicesFrom("jobs.list-hosts.names")]`.
    """

    path: str

    def __post_init__(self) -> None:
        if len(self.path) > MAX_PATH or not _CHOICES_PATH.fullmatch(self.path):
            raise Invalid("Choices come from 'jobs.JOB.KEY'.")

    @property
    def readings(self) -> list[tuple[str, str]]:
        """Each way to split it into a job's name, which may hold dots, and a path in its result.

        The longest name comes first.
        """
        parts = self.path.split(".")[1:]
        cuts = range(len(parts) - 1, 0, -1)
        return [(".".join(parts[:cut]), ".".join(parts[cut:])) for cut in cuts]


class ParamType(StrEnum):
    STRING = "string"
    INTEGER = "integer"
    NUMBER = "number"
    BOOLEAN = "boolean"
    DATE = "date"
    LIST = "list"


class Param(Frozen):
    name: str
    type: ParamType = ParamType.STRING
    required: bool = False
    default: Scalar | tuple[str, ...] | None = None
    choices: tuple[Scalar, ...] = ()
    """The values that are allowed, or for a list the items."""
    pattern: str | None = None
    """A regular expression that the whole text, or each item of a list, must match."""
    description: str = ""
    min: int | float | None = None
    """The smallest number that is allowed."""
    max: int | float | None = None
    """The largest number that is allowed."""
    secret: bool = False
    """Whether the value is stored encrypted, masked in output and shown to no one."""
    choices_from: ChoicesFrom | None = None
    """With this, `choices` is filled only for display, with values that are already checked."""
    any_type: bool = False
    """Whether `type` is ignored, as for an inline step, which takes whatever it is given."""

    def __post_init__(self) -> None:
        if self.choices_from and self.choices:
            return
        if not _NAME.fullmatch(self.name):
            raise Invalid("A parameter's name is a letter, then up to 63 letters, digits or _.")
        if self.pattern is not None:
            if self.type not in (ParamType.STRING, ParamType.LIST):
                raise Invalid("Only a string parameter, or a list, can have a pattern.")
            try:
                re.compile(self.pattern)
            except (re.error, OverflowError, RecursionError) as error:
                raise Invalid(f"The pattern is not a regular expression: {error}.") from None
        self._check_range()
        if self.secret and (self.default is not None or self.choices or self.choices_from):
            raise Invalid("A secret parameter cannot have a default or choices, which are shown.")
        if self.required and self.default is not None:
            raise Invalid("A required parameter cannot have a default.")
        try:
            self._declared_items()
        except InvalidParams as error:
            rule = error.detail.removeprefix(f"The parameter {self.name!r} ")
            raise Invalid(f"The default and the choices {rule}") from None

    def declared_checks(self) -> list["PatternCheck"]:
        """Return the pattern checks of the default and the choices, run once at loading."""
        if self.pattern is None:
            return []
        return [PatternCheck(self.name, self.pattern, str(item)) for item in self._declared_items()]

    def check(self, value: object) -> Value:
        """Validate *value*, except against the pattern, which `require_matched` handles."""
        # Never quote the value in an error, because the service API must not show parameters.
        sent = as_json(value)
        kind = next((k for k in ParamType if _has_type(sent, k)), None) if self.any_type else None
        if not _has_type(sent, kind or self.type):
            raise InvalidParams(self._wrong_type())
        for item in _items(sent):
            if fault := self._fault(item):
                raise InvalidParams(fault)
        return int(sent) if self.type is ParamType.INTEGER and isinstance(sent, float) else sent

    def check_literal(self, value: object) -> None:
        """Validate a literal value that a step or a subscription passes to this parameter."""
        if self.secret:
            raise Invalid(
                f"The parameter {self.name!r} is secret, so its value cannot be written here; "
                "take it with 'from'."
            )
        self.check(value)

    def read(self, text: str) -> object:
        """Convert *text* to the parameter's type.

        Return it unchanged on failure, for `check` to refuse.
        """
        try:
            match self.type:
                case ParamType.INTEGER:
                    return int(text)
                case ParamType.NUMBER:
                    return int(text) if text.strip().lstrip("+-").isdigit() else float(text)
                case ParamType.BOOLEAN:
                    return _BOOLEANS[text.strip().lower()]
                case ParamType.DATE:
                    return text.strip()
                case ParamType.LIST if text.lstrip().startswith("["):
                    return json.loads(text)
                case ParamType.LIST:
                    return [item for item in map(str.strip, text.split(",")) if item]
        except (ValueError, KeyError, RecursionError):
            pass
        return text

    def not_a_choice(self) -> str:
        return message(
            "param_choices",
            "The parameter %(name)s must be among the job's choices.",
            name=repr(self.name),
        )

    def _check_range(self) -> None:
        bounds = [bound for bound in (self.min, self.max) if bound is not None]
        if bounds and self.type not in (ParamType.INTEGER, ParamType.NUMBER):
            raise Invalid("Only an integer or number parameter can have a min or a max.")
        if not all(_has_type(bound, ParamType.NUMBER) for bound in bounds):
            raise Invalid("The min and the max must be finite numbers.")
        if bounds != sorted(bounds):
            raise Invalid("The min must not be above the max.")

    def _declared_items(self) -> list[Scalar]:
        """Validate the choices and the default, and return them as a flat list."""
        values = [[each] if self.type is ParamType.LIST else each for each in self.choices]
        declared = (each for each in (*values, self.default) if each is not None)
        return [item for value in declared for item in _items(self.check(value))]

    def _wrong_type(self) -> str:
        name = repr(self.name)
        if self.any_type:
            return f"The parameter {name} must be text, a number, a boolean or a list of text."
        if self.type is ParamType.DATE:
            return message(
                "param_date", "The parameter %(name)s must be a date like 2027-01-31.", name=name
            )
        if self.type is ParamType.LIST:
            return message(
                "param_list",
                "The parameter %(name)s must be a list of at most %(most)s strings.",
                name=name,
                most=MAX_ITEMS,
            )
        return message(
            "param_type",
            "The parameter %(name)s must be of type %(type)s.",
            name=name,
            type=self.type,
        )

    def _fault(self, item: Scalar) -> str | None:
        name = repr(self.name)
        if self.choices and item not in self.choices:
            return self.not_a_choice()
        if isinstance(item, str):
            if self.pattern is not None and len(item) > MAX_MATCHED:
                return message(
                    "param_length",
                    "The parameter %(name)s must be at most %(most)s characters long.",
                    name=name,
                    most=MAX_MATCHED,
                )
        elif self.min is not None and item < self.min:
            return message(
                "param_min",
                "The parameter %(name)s must be at least %(min)s.",
                name=name,
                min=self.min,
            )
        elif self.max is not None and item > self.max:
            return message(
                "param_max",
                "The parameter %(name)s must be at most %(max)s.",
                name=name,
                max=self.max,
            )
        return None


class PatternCheck(Frozen):
    """A caller's text, and the pattern that it must match."""

    name: str
    pattern: str
    text: Hidden[str]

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
    """Asks the caller to run these pattern checks outside the transaction and retry."""

    def __init__(self, checks: Sequence[PatternCheck]) -> None:
        self.checks = checks


def require_matched(
    params: Sequence[Param], given: Mapping[str, object], matched: Collection[PatternCheck]
) -> None:
    """Raise `Unmatched` if a given value has a pattern, and that check is not among *matched*."""
    checks = [
        PatternCheck(param.name, param.pattern, str(item))
        for param in params
        if param.pattern is not None and param.name in given
        for item in _items(param.check(given[param.name]))
    ]
    if missing := [check for check in checks if check not in matched]:
        raise Unmatched(missing)


def _has_type(value: object, kind: ParamType) -> TypeGuard[Value]:
    match value:
        case bool():
            return kind is ParamType.BOOLEAN
        case int():
            return kind in (ParamType.INTEGER, ParamType.NUMBER)
        case float() if math.isfinite(value):
            return kind is ParamType.NUMBER or (kind is ParamType.INTEGER and value.is_integer())
        case str() if kind is ParamType.DATE:
            return _is_date(value)
        case str():
            return kind is ParamType.STRING and not _NOT_TEXT.search(value)
        case list() if kind is ParamType.LIST and len(value) <= MAX_ITEMS:
            return all(_has_type(item, ParamType.STRING) for item in value)
    return False


def _is_date(text: str) -> bool:
    try:
        # Compare the round trip, because `fromisoformat` also accepts forms like 2027-W01.
        return date.fromisoformat(text).isoformat() == text
    except ValueError:
        return False


def _items(value: Value) -> Sequence[Scalar]:
    return value if isinstance(value, list) else [value]


def resolve(params: Sequence[Param], given: Mapping[str, object]) -> dict[str, Value]:
    """Validate the given values and add the defaults of the parameters that were not given."""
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
    _require_within_size_limits(values)
    return values


def _require_within_size_limits(values: Mapping[str, Value]) -> None:
    texts = ((name, value) for name, value in values.items() if isinstance(value, str | list))
    sizes = {name: len(to_text(value).encode()) for name, value in texts}
    for name, size in sizes.items():
        if size > MAX_VALUE_BYTES:
            raise InvalidParams(
                message(
                    "param_too_large",
                    "The parameter %(name)s must be at most %(most)s bytes long in UTF-8.",
                    name=repr(name),
                    most=MAX_VALUE_BYTES,
                )
            )
    if sum(sizes.values()) > MAX_TOTAL_BYTES:
        raise InvalidParams(
            message(
                "params_too_long",
                "The parameters must be at most %(most)s bytes long in all, in UTF-8.",
                most=MAX_TOTAL_BYTES,
            )
        )


def from_texts(params: Sequence[Param], texts: Mapping[str, object]) -> dict[str, object]:
    """Convert text from a command line or a form to the types that the job declares."""
    known = {param.name: param for param in params}
    return {
        name: known[name].read(text) if name in known and isinstance(text, str) else text
        for name, text in texts.items()
    }


def to_text(value: Argument) -> str:
    """Format a value for an environment variable, a query or a form.

    A list becomes a JSON array.
    """
    return str(value) if isinstance(value, str | date) else json.dumps(value, ensure_ascii=False)


def as_json(value: object) -> object:
    """Convert a date to ISO text and a tuple to a list, as they would arrive in JSON."""
    if isinstance(value, date) and not isinstance(value, datetime):
        return value.isoformat()
    return list(value) if isinstance(value, tuple) else value
