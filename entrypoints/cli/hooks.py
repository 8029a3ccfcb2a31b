"""`hooks`."""

from typing import TYPE_CHECKING, Annotated

import typer

from oncegate.domain import filters
from oncegate.domain.hooks.hook_bodies import MAX_BODY
from oncegate.domain.hooks.providers import PROVIDERS
from oncegate.entrypoints.cli.filtering import Given, filtered_by
from oncegate.entrypoints.cli.gates import open_gate
from oncegate.entrypoints.cli.grants import open_gate_to_add
from oncegate.entrypoints.cli.options import Json
from oncegate.entrypoints.cli.printing import cell, note, print_json, print_rows, show, table
from oncegate.entrypoints.cli.prompts import from_stdin

if TYPE_CHECKING:
    from oncegate.entrypoints.views.hooks import IssuedHook

commands = typer.Typer(help="Let webhooks from other systems start jobs.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="NAME", help="The hook's name.")]
SecretStdin = Annotated[
    bool, typer.Option("--secret-stdin", help="Read the secret from stdin, and do not make one.")
]

COLUMNS = {
    "NAME": "name",
    "PROVIDER": "provider",
    "STATUS": "status",
    "PATH": "path",
    "LAST DELIVERY": "last_delivery_at",
    "WRONG PROOFS": "wrong_proofs",
    "BUSY": "busy_answers",
    "JOBS": "jobs",
}
TRIAL_COLUMNS = {
    "EVENT": "event",
    "JOB": "job",
    "WOULD START": "would_start",
    "PARAMS": "params",
    "REASON": "reason",
}


@commands.command()
def create(
    context: typer.Context,
    name: Name,
    provider: Annotated[
        str, typer.Option(metavar="NAME", help=f"The kind of sender: {', '.join(PROVIDERS)}.")
    ],
    secret_stdin: SecretStdin = False,
    as_json: Json = False,
) -> None:
    """Make a hook, and print its path and, this once, its secret."""
    gate, secret = open_gate_to_add(context), from_stdin("secret") if secret_stdin else None
    _show_issued(gate.hooks.create(name, provider=provider, secret=secret), secret_stdin, as_json)


@commands.command("list")
@filtered_by(filters.Hooks)
def list_(context: typer.Context, where: Given, as_json: Json = False) -> None:
    """List the hooks."""
    table(open_gate(context).hooks.list(**where), COLUMNS, as_json)


@commands.command()
def rotate(
    context: typer.Context,
    name: Name,
    overlap: Annotated[
        str | None, typer.Option(metavar="DURATION", help="How long the old secret still works.")
    ] = None,
    secret_stdin: SecretStdin = False,
    as_json: Json = False,
) -> None:
    """Give a hook a new secret. Its path stays."""
    gate, secret = open_gate(context), from_stdin("secret") if secret_stdin else None
    _show_issued(gate.hooks.rotate(name, overlap=overlap, secret=secret), secret_stdin, as_json)


@commands.command()
def revoke(context: typer.Context, name: Name, as_json: Json = False) -> None:
    """End a hook for good."""
    show(open_gate(context).hooks.revoke(name), as_json)


@commands.command()
@filtered_by(filters.HookDeliveries)
def deliveries(
    context: typer.Context,
    name: Name,
    where: Given,
    limit: Annotated[int, typer.Option(metavar="N", min=1, help="How many to show.")] = 50,
    as_json: Json = False,
) -> None:
    """Show what the latest deliveries started, or why they did not."""
    found = open_gate(context).hooks.deliveries(name, **where, limit=limit)
    if as_json:
        return print_json(found)
    rows = [["TIME", "EVENT", "OUTCOME", "JOB", "EXECUTION OR REASON"]]
    for delivery in found:
        heading = [cell(delivery.time), cell(delivery.event)]
        for each in delivery.verdicts:
            rows.append(
                [*heading, *map(cell, (each.outcome, each.job, each.execution_id or each.reason))]
            )
            heading = ["", ""]
    return print_rows(rows)


@commands.command("test")
def try_body(
    context: typer.Context,
    name: Name,
    body: Annotated[
        typer.FileBinaryRead, typer.Option(metavar="FILE", help="A saved body, or - for stdin.")
    ],
    event: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The event, which GitHub and Gitea send in a header."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Say what a delivery would start, and start nothing."""
    trials = open_gate(context).hooks.test(name, body.read(MAX_BODY + 1), event=event)
    table(trials, TRIAL_COLUMNS, as_json)


def _show_issued(hook: "IssuedHook", was_given: bool, as_json: bool) -> None:
    show(hook, as_json, but=["wrong_proofs", "busy_answers", *(["secret"] if was_given else [])])
    if was_given or as_json:
        return
    if PROVIDERS[hook.provider].issues_secret:
        note(
            "This sender chooses the secret itself. When you have it, run "
            f"'oncegate hooks rotate {hook.name} --secret-stdin'."
        )
    else:
        note("Give the secret to the sender now: it cannot be shown again.")
