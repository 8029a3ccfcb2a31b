"""A job's definition, from a function decorated with `@gate.job`."""

import inspect
import math
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date
from types import NoneType, SimpleNamespace, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from oncegate.adapters.jobfile import rules, targets
from oncegate.adapters.jobfile.mistakes import Keys, Mistakes, quoted
from oncegate.adapters.jobfile.values import accepted, keys
from oncegate.domain.errors import Invalid
from oncegate.domain.jobs.jobs import Definition
from oncegate.domain.jobs.params import ChoicesFrom, Param, ParamType, SecretParam, as_json
from oncegate.domain.jobs.targets import Function
from oncegate.ports.calendar import Calendar

_TYPES = {
    str: ParamType.STRING,
    int: ParamType.INTEGER,
    float: ParamType.NUMBER,
    bool: ParamType.BOOLEAN,
    date: ParamType.DATE,
}


def definition(
    name: str, function: Callable[..., object], options: Mapping[str, object], calendar: Calendar
) -> Definition:
    """Raises one `Invalid` that lists all the mistakes in *options* and in the signature."""
    if not isinstance(name, str):
        raise Invalid('A job needs a name, as in @gate.job("report").')
    mistakes = Mistakes()
    # None leaves an option at its default, except that it lifts the timeout.
    readers = {**rules.readers(calendar), "env": targets.env}
    unset = {key for key in readers if options.get(key) is None} - {"timeout"}
    values = keys({key: options[key] for key in options if key not in unset}, readers, mistakes)
    target = None
    with mistakes.under():
        target = Function(_name(function), accepted(values).get("env", {}))
        values.setdefault(
            "description", (inspect.getdoc(function) or "").partition("\n")[0].strip()
        )
        values["params"] = _params(function)
    if job := rules.assemble(name, target, values, calendar, mistakes):
        return job
    raise mistakes.refusal(lambda where: _place(name, where))


def _name(function: Callable[..., object]) -> str:
    written = inspect.unwrap(function)
    if not (inspect.isfunction(written) or inspect.ismethod(written)):
        raise Invalid("A job must be a function, written with def or async def.")
    if inspect.isgeneratorfunction(written) or inspect.isasyncgenfunction(written):
        raise Invalid("A job cannot be a generator, since calling one runs none of its code.")
    return f"{written.__module__}:{written.__qualname__}"


def _params(function: Callable[..., object]) -> dict[str, Param]:
    mistakes, params = Mistakes(), {}
    namespace = inspect.unwrap(function).__globals__
    for name, parameter in _signature(function).parameters.items():
        with mistakes.under("params", name):
            params[name] = _param(parameter, namespace)
    mistakes.raise_any()
    return params


def _signature(function: Callable[..., object]) -> inspect.Signature:
    if sys.version_info >= (3, 14):
        # Annotations are evaluated on demand, and may name what only a type checker imports.
        from annotationlib import Format

        return inspect.signature(function, annotation_format=Format.FORWARDREF)
    return inspect.signature(function)


def _param(parameter: inspect.Parameter, namespace: dict[str, Any]) -> Param:
    if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
        raise Invalid("Parameters are passed by name, so none is *args, **kwargs or before a '/'.")
    required = parameter.default is parameter.empty
    default: Any = None if required else parameter.default
    if parameter.annotation is parameter.empty:
        hint: object = str if default is None else type(default)
    else:
        hint = _resolved(parameter.annotation, namespace)
    kind, choices = _type(hint)
    default = tuple(default) if isinstance(default, list | tuple) else as_json(default)
    secret = any(note is SecretParam or isinstance(note, SecretParam) for note in _metadata(hint))
    bounds = _range(hint, kind)
    source = next((note for note in _metadata(hint) if isinstance(note, ChoicesFrom)), None)
    if source and choices:
        raise Invalid("A parameter takes its choices from Literal or from ChoicesFrom, not both.")
    more: dict[str, Any] = {"secret": secret, "choices_from": source, **bounds}
    return Param(parameter.name, kind, required, default, choices, **more)


def _resolved(annotation: object, namespace: dict[str, Any]) -> object:
    # Each is resolved alone, because the return type may name what only a type checker imports.
    holder = SimpleNamespace(__annotations__={"hint": annotation})
    try:
        return get_type_hints(holder, namespace, include_extras=True)["hint"]
    except (NameError, AttributeError, SyntaxError, TypeError) as error:
        raise Invalid(f"The annotation cannot be resolved in its module: {error}.") from None


def _type(hint: object) -> tuple[ParamType, tuple[Any, ...]]:
    """The type that *hint* stands for, and its choices."""
    kinds = list(_members(hint))
    choices: tuple[Any, ...] = ()
    if len(kinds) == 1 and (get_origin(kinds[0]) or kinds[0]) in (list, Sequence):
        item, choices = _type(next(iter(get_args(kinds[0])), str))
        if item is ParamType.STRING:
            return ParamType.LIST, choices
    elif all(get_origin(kind) is Literal for kind in kinds):
        choices = tuple(value for kind in kinds for value in get_args(kind) if value is not None)
        kinds = list({type(value) for value in choices})
    for known, kind in _TYPES.items():
        if kinds == [known]:
            return kind, choices
    raise Invalid(
        "The type must be str, int, float, bool or a Literal of one, or else date or list[str], "
        "with or without None."
    )


def _members(hint: object) -> Iterator[object]:
    """The types of a union, without None and without `Annotated`'s metadata."""
    if get_origin(hint) is Annotated:
        yield from _members(get_args(hint)[0])
    elif get_origin(hint) in (Union, UnionType):
        for member in get_args(hint):
            yield from _members(member)
    elif hint is not NoneType:
        yield hint


def _range(hint: object, kind: ParamType) -> dict[str, Any]:
    """`min` and `max`, from the bounds of annotated-types or of pydantic's `Field`."""
    bounds: dict[str, Any] = {}
    if kind in (ParamType.INTEGER, ParamType.NUMBER):
        for note in _metadata(hint):
            for key, inclusive, exclusive, step in ("min", "ge", "gt", 1), ("max", "le", "lt", -1):
                if isinstance(bound := getattr(note, inclusive, None), int | float):
                    bounds[key] = bound
                elif isinstance(bound := getattr(note, exclusive, None), int | float):
                    whole = kind is ParamType.INTEGER and isinstance(bound, int)
                    bounds[key] = bound + step if whole else math.nextafter(bound, step * math.inf)
    return bounds


def _metadata(hint: object) -> Iterator[object]:
    for member in get_args(hint):
        yield from _metadata(member)
    for note in getattr(hint, "__metadata__", ()):
        yield note
        if isinstance(inner := getattr(note, "metadata", None), list):  # pydantic's Field
            yield from inner


def _place(name: str, where: Keys) -> str:
    match where:
        case ():
            return f"Job {quoted(name)}"
        case ("params", parameter):
            return f"Job {quoted(name)}, parameter {quoted(parameter)}"
    return f"Job {quoted(name)}, option {quoted(*where)}"
