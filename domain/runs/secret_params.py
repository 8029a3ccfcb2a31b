"""Secret parameters: which values are secret, and what is shown and masked in their place.

An execution's own `params` hold only a placeholder for each secret, so no view, alert or page can
show one by mistake. The values are stored apart, encrypted, and only a claim or a step reads them.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence

from oncegate.domain.errors import InvalidParams
from oncegate.domain.jobs.params import Param, Value, from_texts, to_text
from oncegate.domain.jobs.secret_parts import may_be_suspected, suspected
from oncegate.domain.messages import message
from oncegate.domain.runs.masking import MASKED
from oncegate.domain.text import MAX_LABEL

PLACEHOLDER = MASKED.decode()
DAMAGED = message("secret_damaged", "A secret value that was stored for it is damaged.")


def secret_names(
    params: Sequence[Param], given: Collection[str], also: Collection[str] = ()
) -> frozenset[str]:
    """Return the names in *given* that the job declares secret, or that are in *also*."""
    secret = (each.name for each in params if each.secret or each.name in also)
    return frozenset(name for name in secret if name in given)


def concealed(values: Mapping[str, Value], secret: Collection[str]) -> dict[str, Value]:
    return {name: PLACEHOLDER if name in secret else value for name, value in values.items()}


def texts_to_mask(secrets: Mapping[str, Value]) -> tuple[str, ...]:
    """Return the secret values as the text that a job receives, one for each list item."""
    lists = (value if isinstance(value, list) else [value] for value in secrets.values())
    return tuple(to_text(item) for items in lists for item in items)


def may_hold_undeclared(values: Mapping[str, object]) -> bool:
    return any(may_be_suspected(name, text) for name, text in _texts(values))


def undeclared(values: Mapping[str, object]) -> Iterator[str]:
    """What looks like a secret in parameters that are not declared secret."""
    for name, text in _texts(values):
        yield from suspected(name, text)


def _texts(values: Mapping[str, object]) -> Iterator[tuple[str, str]]:
    for name, value in values.items():
        for item in value if isinstance(value, list | tuple) else [value]:
            if isinstance(item, str):
                yield name, item


def refuse_as_arguments(params: Sequence[Param], arguments: Collection[str]) -> None:
    """Refuse a secret on the command line, where other users and the shell's history can see it."""
    for param in params:
        if param.secret and param.name in arguments:
            raise InvalidParams(
                f"The parameter {param.name!r} is secret, so it must not be on a command line; "
                f"use --param-stdin {param.name}."
            )


def for_rerun(
    params: Sequence[Param],
    earlier: Mapping[str, Value],
    erased: Collection[str],
    given: Mapping[str, object],
) -> dict[str, object]:
    """Return an earlier execution's values, with its erased secrets supplied again from *given*."""
    for name in given:
        if name not in erased and not secret_names(params, [name]):
            raise InvalidParams(
                message(
                    "rerun_not_secret",
                    "A rerun takes only secret parameters, and %(name)s is not one.",
                    name=repr(name[:MAX_LABEL]),
                )
            )
    for name in sorted(erased):
        if name not in given:
            raise InvalidParams(
                message(
                    "rerun_needs_secret",
                    "The secret parameter %(name)s is not kept, so a rerun needs it again.",
                    name=repr(name),
                )
            )
    return {**earlier, **from_texts(params, given)}
