"""Remarks on a tenant or a group that is accepted, but is more likely misspelt than new."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import typer

from oncegate.domain.text import suggestion
from oncegate.entrypoints.cli.gates import open_gate
from oncegate.entrypoints.cli.printing import note

if TYPE_CHECKING:
    from oncegate.entrypoints.library.gate import Gate


def open_gate_to_add(context: typer.Context) -> "Gate":
    """`open_gate` for a command that adds to a tenant. Adding is all it takes to make a tenant."""
    gate, tenant = open_gate(context), context.obj.tenant
    lists = gate.jobs.list, gate.tokens.list, gate.users.list, gate.devices.list
    if tenant != "default" and not any(listed() for listed in lists):
        note(f"The tenant {tenant!r} is new: it has no jobs, tokens, users or devices yet.")
    return gate


def note_empty_groups(gate: "Gate", groups: Sequence[str] | None) -> None:
    """A group may be granted before it has jobs, but more often it is misspelt."""
    if groups:
        known = {job.job_group for job in gate.jobs.list()}
        for group in sorted({group.strip() for group in groups} - known):
            note(f"No job is in the group {group!r} yet{suggestion(group, known)}")
