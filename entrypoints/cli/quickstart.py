"""`quickstart`: from nothing to a job that one line of curl starts."""

import secrets
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from oncegate.domain.access.grants import JOB_SCOPES, Role
from oncegate.domain.errors import NotFound
from oncegate.entrypoints.cli.gates import open_gate, runtime_of
from oncegate.entrypoints.cli.printing import cell
from oncegate.entrypoints.cli.running import LOOPBACK, PORT

if TYPE_CHECKING:
    from oncegate.entrypoints.library.gate import Gate

ACCOUNT, JOB = "quickstart", "hello"

WORKFLOW = "greet-everyone"
EXAMPLE = f"""\
# After a change, run: oncegate jobs apply THIS_FILE

[jobs.{JOB}]
description = "Says hello, and counts its runs"
command = '''
date >> hello.log
echo "Hello, $ONCEGATE_PARAM_NAME! This is run number $(grep -c '' hello.log)."
'''
share_output = true

[jobs.{JOB}.params.name]
type = "string"
default = "world"

[jobs.disk-space]
description = "Shows how full the disk is, every minute"
command = ["df", "-h", "."]
schedule = "* * * * *"

[jobs.{WORKFLOW}]
description = "A workflow: one check, a greeting for each guest, and a file to download"
schedule = "*/5 * * * *"
steps.check = {{ job = "disk-space" }}

[jobs.{WORKFLOW}.steps.greet]
after = ["check"]
for_each = ["Ada", "Bo", "Cy", "Di"]
max_parallel = 2
params.name = {{ from = "item" }}
command = 'sleep 1; echo "Good day, $ONCEGATE_PARAM_NAME." | tee "$ONCEGATE_FILES/card.txt"'

[jobs.{WORKFLOW}.steps.collect]
after = ["greet"]
inputs = ["greet"]
command = 'cat "$ONCEGATE_INPUTS"/greet/*/card.txt > "$ONCEGATE_FILES/greetings.txt"'
"""


def quickstart(
    context: typer.Context,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 picks one.")] = PORT,
) -> None:
    """Set up an example, print a curl that starts it, and serve.

    Each time it makes a new token and revokes its earlier ones. An admin is made only if there is
    none.
    """
    from oncegate.entrypoints.server import listeners, serving

    with listeners.on_port(LOOPBACK, port, None) as listener:
        gate = open_gate(context, create=True)
        file = runtime_of(gate).home / "quickstart.toml"
        if not file.exists():
            file.write_text(EXAMPLE, "utf-8")
        changes = gate.jobs.apply(file, source=file.name)
        if any(change.name == WORKFLOW and change.action == "created" for change in changes):
            gate.trigger(WORKFLOW)  # so that the console has a run of it to show
        print(f"The job {JOB!r} is defined in {cell(file)}.\n")
        print(f"Console   {listener.url}/tasks")
        _first_admin(gate)
        _print_curl(gate, listener.url)
        serving.serve(runtime_of(gate), listener)


def _first_admin(gate: "Gate") -> None:
    if admins := [user.name for user in gate.users.list() if user.role is Role.ADMIN]:
        print(f"User      {cell(admins[0])}")
        print("Password  as before ('oncegate users set-password' sets another)")
        return
    tenant, password = runtime_of(gate).local_caller.tenant, secrets.token_urlsafe(18)
    name = "admin" if tenant == "default" else f"{tenant}-admin"  # names are unique across tenants
    gate.users.create(name, role=Role.ADMIN, password=password, can="tokens:*")
    print(f"User      {name}")
    print(f"Password  {password}  (shown this once)", flush=True)


def _print_curl(gate: "Gate", url: str) -> None:
    with suppress(NotFound):
        gate.tokens.revoke_account(ACCOUNT)
    token = gate.tokens.create(ACCOUNT, scopes=JOB_SCOPES, jobs=JOB, expires="7d").token
    print(
        f"""
Paste this into another terminal, twice. The first starts the job (202). The second has the
same key, so it starts nothing and shows the same run (200).

curl -sS -w '\\n' -X POST '{url}/openapi/v1/jobs/{JOB}/executions?wait=10' \\
  -H 'Authorization: Bearer {token}' \\
  -H 'Idempotency-Key: hello-{secrets.token_hex(4)}'

Serving. Ctrl-C stops.""",
        flush=True,
    )
