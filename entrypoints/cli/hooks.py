"""`hooks`."""

from typing import Annotated

import typer

from oncegate.domain.hooks.hook_bodies import MAX_BODY
from oncegate.domain.hooks.providers import PROVIDERS
from oncegate.entrypoints.cli.groups import Call, Group
from oncegate.entrypoints.cli.printing import cell, note, print_json, print_rows, show
from oncegate.entrypoints.cli.prompts import from_stdin
from oncegate.entrypoints.library.hooks import Hooks
from oncegate.entrypoints.views.hooks import Hook, HookDelivery, HookTrial, IssuedHook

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

group = Group(Hooks, {Hook: COLUMNS})


@group.command(Hooks.create)
@group.command(Hooks.rotate)
def issue_secret(call: Call[IssuedHook], secret_stdin: SecretStdin = False) -> None:
    hook = call(secret=from_stdin("secret") if secret_stdin else None)
    show(
        hook,
        call.as_json,
        but=["wrong_proofs", "busy_answers", *(["secret"] if secret_stdin else [])],
    )
    if secret_stdin or call.as_json:
        return
    if PROVIDERS[hook.provider].issues_secret:
        note(
            "This sender chooses the secret itself. When you have it, run "
            f"'oncegate hooks rotate {hook.name} --secret-stdin'."
        )
    else:
        note("Give the secret to the sender now: it cannot be shown again.")


@group.command(Hooks.deliveries)
def deliveries(call: Call[list[HookDelivery]]) -> None:
    found = call()
    if call.as_json:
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


@group.command(Hooks.test)
def try_body(
    call: Call[list[HookTrial]],
    body: Annotated[
        typer.FileBinaryRead, typer.Option(metavar="FILE", help="A saved body, or - for stdin.")
    ],
) -> None:
    call.report(call(body=body.read(MAX_BODY + 1)))
