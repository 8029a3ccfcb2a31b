"""The options that go before a command, and the table of commands."""

from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from oncegate.entrypoints.cli import call, login, pauses, quickstart, running, status, tls
from oncegate.entrypoints.cli.gates import Place, was_typed

GROUPS = {
    "jobs": "Define, look at and start jobs.",
    "executions": "Look at, approve, cancel and repeat runs.",
    "workers": "Look at the processes that run jobs.",
    "pools": "Look at the limits that jobs share.",
    "notify": "Try out alerts and webhooks, and send those that wait.",
    "tokens": "Issue and end the tokens of other systems.",
    "trusts": "Let pipelines in without a stored secret.",
    "users": "Manage people and their roles.",
    "access": "Review who can start jobs.",
    "devices": "Issue and end the credentials of devices.",
    "hooks": "Let webhooks from other systems start jobs.",
    "tenants": "See which tenants there are.",
    "audit": "See who changed and started what.",
    "keys": "Change the pepper.",
    "db": "Upgrade, check, compact, back up and restore.",
}
"""Each is the `group` of the module of that name in this folder."""

app = typer.Typer(rich_markup_mode=None, no_args_is_help=True)


class LazyGroup(TyperGroup):
    """Imports its module only when one of its commands is wanted, to keep start-up short."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        del self.commands

    @cached_property
    def commands(self) -> Any:  # type: ignore[override]
        return import_module(f"{__package__}.{self.name}").group.build()


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("oncegate", version("oncegate"))
        raise typer.Exit


@app.callback()
def root(
    context: typer.Context,
    home: Annotated[
        str,
        typer.Option(
            envvar="ONCEGATE_HOME", metavar="DIR", help="The folder of the database and keys."
        ),
    ] = ".oncegate",
    database: Annotated[
        str | None,
        typer.Option(
            metavar="PATH|URL", help="A SQLite path, or a PostgreSQL URL without its password."
        ),
    ] = None,
    tenant: Annotated[str, typer.Option(metavar="NAME", help="The tenant to act in.")] = "default",
    url: Annotated[
        str | None,
        typer.Option(
            "--url",
            envvar="ONCEGATE_URL",
            metavar="URL",
            help="Run it at this gate, after 'login'.",
        ),
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Let other systems, people and devices start your jobs safely.

    To see it work, run 'oncegate quickstart'.
    """
    if "" in (home, database):  # An unset shell variable must not select the current folder.
        context.fail("--home and --database cannot be empty.")
    if url == "":
        context.fail("--url cannot be empty.")
    for option in ("home", "database", "tenant"):
        if url is not None and was_typed(context, option):
            context.fail(f"--{option} cannot be used with --url or ONCEGATE_URL.")
    context.obj = Place(Path(home), database, tenant, url)


app.command()(quickstart.quickstart)
app.command()(running.init)
app.command()(running.serve)
app.command()(running.worker)
app.command()(login.login)
app.command()(login.logout)
app.command()(status.status)
app.command()(pauses.pause)
app.command()(pauses.resume)
app.command()(call.call)
for noun, about in GROUPS.items():
    app.add_typer(typer.Typer(cls=LazyGroup, help=about, no_args_is_help=True), name=noun)
app.add_typer(tls.commands, name="tls")
