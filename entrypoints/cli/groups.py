"""Commands, derived from the operations of a part.

An operation's `Input` parameters become arguments and options, its docstring becomes the help, and
its result is printed. A group's module adds only what a terminal needs, such as a prompt.
"""

import inspect
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property
from typing import Annotated, Any, Generic, TypeVar, cast, get_args, get_origin

import typer
from typer.core import TyperCommand

from oncegate.domain.access.grants import remarks_on_groups
from oncegate.domain.paging import MOST
from oncegate.entrypoints.cli.gates import homeless_transport, open_transport
from oncegate.entrypoints.cli.options import Json, pairs
from oncegate.entrypoints.cli.printing import cell, note, print_json, show, table
from oncegate.entrypoints.library.operations import (
    Blocking,
    Listing,
    Operation,
    Parameter,
    Part,
    Route,
    operations_of,
)
from oncegate.entrypoints.library.transport import Transport
from oncegate.entrypoints.views.base import View

T = TypeVar("T")
B = TypeVar("B", bound=Part[Blocking])
Handler = Callable[..., None]
Columns = Mapping[str, str]
"""For each heading, the name of a field."""


class Group:
    def __init__(
        self,
        part: type[Part[Any]],
        columns: Mapping[type[View], Columns] | None = None,
        *,
        show: Callable[[Any, bool], None] = show,
        command_class: type[TyperCommand] = TyperCommand,
    ) -> None:
        """A list whose view has no *columns* gets one for each field. *show* prints one view."""
        self.columns, self.show, self._command_class = columns or {}, show, command_class
        self._commands: dict[str, tuple[Operation[..., Any], Handler, Collection[str]]] = {
            each.name: (each, _run_and_report, ())
            for each in operations_of(part)
            if each.declared.command
        }

    def command(
        self, operation: Operation[..., Any], name: str | None = None, without: Collection[str] = ()
    ) -> Callable[[Handler], Handler]:
        """Let a function of a `Call` run the operation's command.

        The function's other parameters are options too, and replace derived ones of the same name.
        Its docstring, if it has one, replaces the help.
        """

        def register(handler: Handler) -> Handler:
            self._commands[name or operation.name] = operation, handler, without
            return handler

        return register

    def build(self) -> Mapping[str, Any]:
        app = typer.Typer(rich_markup_mode=None, add_completion=False)
        for name, (operation, handler, without) in self._commands.items():
            about = inspect.getdoc(handler) or inspect.getdoc(operation.body)
            add = app.command(name.replace("_", "-"), cls=self._command_class, help=about)
            add(self._callback(operation, handler, without))
        return typer.main.get_group(app).commands

    def _callback(
        self, operation: Operation[..., Any], handler: Handler, without: Collection[str]
    ) -> Handler:
        _, *own = inspect.signature(handler).parameters.values()
        derived = {each.name: each for each in _derived(operation) if each.name not in without}
        parameters = {
            "context": _keyword("context", typer.Context),
            **derived,
            **{each.name: each.replace(kind=each.KEYWORD_ONLY) for each in own},
            "as_json": _keyword("as_json", Json, False),
        }

        def callback(context: typer.Context, as_json: bool, **given: Any) -> None:
            options = {each.name: given.pop(each.name) for each in own}
            arguments = {name: value for name, value in given.items() if value is not None}
            for each in operation.parameters:
                if get_origin(each.type) is dict and each.name in arguments:
                    arguments[each.name] = pairs(arguments[each.name], _flag(each))
            skip = arguments.pop("skip", 0)
            call = Call(context, self, operation, arguments, as_json, skip)
            handler(call, **options)
            if call.cut_at is not None:
                note(f"There are more; to go on, use --skip {call.cut_at}, or raise --limit.")
            _note_empty_groups(call)

        callback.__signature__ = inspect.Signature([*parameters.values()])  # type: ignore[attr-defined]
        callback.__annotations__ = {name: each.annotation for name, each in parameters.items()}
        return callback


class Call(Generic[T]):
    """One run of a command. Calling it runs the operation with the arguments that were given."""

    def __init__(
        self,
        context: typer.Context,
        group: Group,
        operation: Operation[..., T],
        arguments: dict[str, Any],
        as_json: bool,
        skip: int,
    ) -> None:
        self.skip = skip
        self.cut_at: int | None = None
        """The position of the first record that `--limit` left out of a list, if it did."""
        self.context, self.arguments, self.as_json = context, arguments, as_json
        self._group, self._operation = group, operation

    @cached_property
    def transport(self) -> Transport:
        declared = self._operation.declared
        if not declared.needs_home:
            return homeless_transport(self.context)
        transport = open_transport(self.context, opened=declared.opens or declared.adds)
        transport.require(self._operation)
        if declared.adds and self.context.obj.tenant != "default":
            _note_new_tenant(transport, self.context.obj.tenant)
        return transport

    def part(self, kind: type[B]) -> B:
        """For a command that needs further operations."""
        return kind(self.transport, Blocking)

    def __call__(self, **more: object) -> T:
        part, arguments = self.part(self._operation.part), self.arguments | more
        if not isinstance(self._operation.declared, Listing):
            return self._operation(part, **arguments)
        end = self.skip + self.arguments.get("limit", MOST)
        if "limit" in arguments:  # One record more tells whether the list is cut.
            arguments["limit"] = min(end + 1, MOST)
        records: Any = self._operation(part, **arguments)
        self.cut_at = end if len(records) > end else None
        return cast(T, records[self.skip : end])

    def report(self, result: Any, *lines: str) -> None:
        """Print the result: as JSON if that was asked for, and else as *lines* or by its type."""
        declared = self._operation.declared
        if isinstance(declared, Route) and declared.answer and isinstance(result, int):
            result = declared.answer.holding(result)
        if self.as_json:
            print_json(result)
        elif lines:
            print(*lines, sep="\n")
        elif declared.says:
            print(declared.says.format_map({name: cell(value) for name, value in result}))
        elif isinstance(result, list):
            view = type(result[0]) if result else get_args(self._operation.returns)[0]
            every_field = {name.replace("_", " ").upper(): name for name in view.model_fields}
            table(result, self._group.columns.get(view, every_field), False)
        else:
            self._group.show(result, False)


def _run_and_report(call: Call[Any]) -> None:
    call.report(call())


def _derived(operation: Operation[..., Any]) -> Iterator[inspect.Parameter]:
    if isinstance(operation.declared, Listing):
        for name, field in operation.declared.filter.fields().items():
            metavar = {"time": "TIME", "text": "TEXT"}.get(field.kind, name.upper())
            option = typer.Option(f"--{name}", metavar=metavar, help=field.about)
            yield _keyword(name, Annotated[str | None, option], None)
        if any(each.name == "limit" for each in operation.parameters):
            option = typer.Option(metavar="N", min=0, help="Leave out this many at the start.")
            yield _keyword("skip", Annotated[int, option], 0)
    for each in operation.parameters:
        repeats, described = get_origin(each.type) in (list, dict), each.input
        settings: dict[str, Any] = {
            "metavar": described.metavar,
            "help": described.about + " Repeatable." * repeats,
            "show_default": described.shown_default or True,
            "min": described.minimum,
        }
        if each.positional and not described.flag:
            form = typer.Argument(**settings)
        else:
            form = typer.Option(_flag(each), **settings)
        kind = list[str] if repeats else each.type
        yield _keyword(
            each.name, Annotated[kind, form], None if each.default == () else each.default
        )


def _flag(parameter: Parameter) -> str:
    return parameter.input.flag or f"--{parameter.name.replace('_', '-')}"


def _keyword(
    name: str, annotation: object, default: object = inspect.Parameter.empty
) -> inspect.Parameter:
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )


def _note_new_tenant(transport: Transport, tenant: str) -> None:
    """Warn of an empty tenant: adding to one creates it, so a misspelt name would go unnoticed."""
    from oncegate.entrypoints.library.parts import Parts

    gate = Parts(transport, Blocking)
    if not (gate.jobs.list() or gate.tokens.list() or gate.users.list() or gate.devices.list()):
        note(f"The tenant {tenant!r} is new: it has no jobs, tokens, users or devices yet.")


def _note_empty_groups(call: Call[Any]) -> None:
    if groups := call.arguments.get("groups"):
        from oncegate.entrypoints.library.jobs import Jobs

        known = {job.job_group for job in call.part(Jobs).list()}
        for remark in remarks_on_groups(groups, known):
            note(remark)
