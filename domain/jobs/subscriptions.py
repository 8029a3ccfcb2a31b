"""A job's subscription to a hook: which events start it, and with which values."""

import json
import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from oncegate.domain.errors import Invalid, InvalidParams
from oncegate.domain.jobs.params import Param, Scalar, Value, from_texts, resolve
from oncegate.domain.lookups import Lookup, without_nulls
from oncegate.domain.messages import message
from oncegate.domain.text import suggestion
from oncegate.domain.values import Frozen

HOOK_NAME = re.compile(r"[^\W\d_][\w.-]{0,99}")
ROOTS = ("event", "body", "alert")
MAX_SUBSCRIPTIONS = 20
MAX_COMPARISONS = 100
MAX_GLOB = 200
MAX_GLOBBED = 4096
MAX_VALUES = 64 * 1024
"""The most characters in all the values of one start. A trigger's body has the same limit."""


class Glob(Frozen):
    """A shell-style pattern. Matching takes O(pattern length * text length) time at worst."""

    glob: str

    def __post_init__(self) -> None:
        if len(self.glob) > MAX_GLOB:
            raise Invalid(f"A glob has at most {MAX_GLOB} characters.")

    def matches(self, value: object) -> bool:
        is_short_text = isinstance(value, str) and len(value) <= MAX_GLOBBED
        return is_short_text and fnmatchcase(str(value), self.glob)


class Filter(Frozen):
    lookup: Lookup
    any_of: tuple[Scalar | Glob, ...]

    def __post_init__(self) -> None:
        _check_root(self.lookup)
        if not self.any_of:
            raise Invalid("The list needs at least one value.")

    @property
    def expected(self) -> str:
        values = (each.glob if isinstance(each, Glob) else each for each in self.any_of)
        return " | ".join(json.dumps(each, ensure_ascii=False) for each in values)

    def passes(self, document: object) -> bool:
        found = self.lookup.find(document)
        return any(_equals(wanted, found) for wanted in self.any_of)


class Assignment(Frozen):
    """A parameter's name, and either a literal value or a path into the event."""

    name: str
    value: Scalar | tuple[str, ...] | Lookup

    def __post_init__(self) -> None:
        if isinstance(self.value, Lookup):
            _check_root(self.value)


class Subscription(Frozen):
    hook: str
    when: tuple[Filter, ...] = ()
    params: tuple[Assignment, ...] = ()

    def __post_init__(self) -> None:
        check_hook_name(self.hook)
        if sum(len(each.any_of) for each in self.when) > MAX_COMPARISONS:
            raise Invalid(f"'when' compares with at most {MAX_COMPARISONS} values.")

    def failed_filter(self, document: object) -> Filter | None:
        return next((each for each in self.when if not each.passes(document)), None)

    def values(self, params: Sequence[Param], document: object) -> dict[str, Value]:
        """Extract the job's parameter values from an event.

        Text is converted to the parameter's type, because form fields and alert labels are always
        text. If a path finds no value, the parameter keeps its default.
        """
        found = {
            each.name: each.value.find(document) if isinstance(each.value, Lookup) else each.value
            for each in self.params
        }
        given = without_nulls(found)
        if _length(given) > MAX_VALUES:
            raise InvalidParams(
                message(
                    "hook_values_too_long",
                    "The values are longer than %(most)s characters in all.",
                    most=MAX_VALUES,
                )
            )
        return resolve(params, from_texts(params, given))


def check_subscriptions(subscriptions: Sequence[Subscription], params: Sequence[Param]) -> None:
    """Refuse a subscription that could never start a job with these parameters."""
    if len(subscriptions) > MAX_SUBSCRIPTIONS:
        raise Invalid(f"A job has at most {MAX_SUBSCRIPTIONS} subscriptions.")
    for subscription in subscriptions:
        which = f"The subscription to {subscription.hook!r}"
        unassigned = {param.name: param for param in params}
        for each in subscription.params:
            if (param := unassigned.pop(each.name, None)) is None:
                hint = suggestion(each.name, unassigned)
                raise Invalid(f"{which} sets {each.name!r}, which is no parameter of the job{hint}")
            if not isinstance(each.value, Lookup):
                param.check_literal(each.value)
        for name in (name for name, param in unassigned.items() if param.required):
            raise Invalid(f"{which} must set the required parameter {name!r}.")


def _check_root(lookup: Lookup) -> None:
    if (root := lookup.parts[0]) not in ROOTS:
        raise Invalid(f"A path starts with event, body or alert{suggestion(root, ROOTS)}")
    if root == "event" and lookup.path != root:
        raise Invalid("The path 'event' is text, and has no keys below it.")


def _equals(wanted: Scalar | Glob, found: object) -> bool:
    if isinstance(wanted, Glob):
        return wanted.matches(found)
    return wanted == found and isinstance(wanted, bool) == isinstance(found, bool)


def _length(values: Mapping[str, object]) -> int:
    lists = (value if isinstance(value, list) else [value] for value in values.values())
    return sum(len(item) for items in lists for item in items if isinstance(item, str))


def check_hook_name(name: str) -> str:
    if not HOOK_NAME.fullmatch(name):
        raise Invalid("A hook's name is a letter, then up to 99 letters, digits, '.', '_' or '-'.")
    return name
