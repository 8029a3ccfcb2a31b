"""A list command's options, made from the definition of its filter."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from oncegate.domain.filters import Filter

Command = Callable[..., None]
Given = dict[str, Any]
"""The filter's options, as keyword arguments for the library."""


def filtered_by(kind: type[Filter]) -> Callable[[Command], Command]:
    """Put an option for each field in the place of the command's parameter `where`."""
    options = []
    for name, field in kind.fields().items():
        metavar = {"time": "TIME", "text": "TEXT"}.get(field.kind, name.upper())
        option = typer.Option(f"--{name}", metavar=metavar, help=field.about)
        options.append(
            inspect.Parameter(
                name,
                inspect.Parameter.POSITIONAL_OR_KEYWORD,
                default=None,
                annotation=Annotated[str | None, option],
            )
        )

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_options(**given: Any) -> None:
            where = {name: given.pop(name) for name in kind.fields()}
            command(where=where, **given)

        parameters = [
            each
            for own in inspect.signature(command).parameters.values()
            for each in (options if own.name == "where" else [own])
        ]
        with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_options.__annotations__ = {each.name: each.annotation for each in parameters}
        return with_options

    return decorate
