"""What `tokens` and `devices` say of a grant."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from oncegate.domain.text import suggestion
from oncegate.entrypoints.cli.printing import note

if TYPE_CHECKING:
    from oncegate.entrypoints.library.gate import Gate


def note_empty_groups(gate: "Gate", groups: Sequence[str] | None) -> None:
    """A group may be granted before it has jobs, but more often it is misspelt."""
    if groups:
        known = {job.job_group for job in gate.jobs.list()}
        for group in sorted({group.strip() for group in groups} - known):
            note(f"No job is in the group {group!r} yet{suggestion(group, known)}")
