"""The reports of `gate.status`, `gate.db` and `gate.keys`."""

from datetime import datetime
from pathlib import Path
from typing import Self

from oncegate.domain.upkeep import overview
from oncegate.entrypoints.views.base import View
from oncegate.entrypoints.views.pauses import Pause


class DatabaseStatus(View):
    version: str | None
    """None if the database has no tables."""
    latest: str
    """The version that this program needs."""


class Checkup(View):
    problems: list[str]


class Compaction(View):
    """The size of the database and its write-ahead log, in bytes."""

    size_before: int
    size_after: int


class Backup(View):
    path: Path
    time: datetime
    version: str
    evidence: int
    """How many files of evidence it holds."""
    has_peppers: bool
    warnings: list[str]


class Restoration(View):
    backup_time: datetime
    replaced: Path | None
    """Where the database that was in the home is kept."""
    kept: list[str]
    """The credentials and jobs whose changes since the backup still hold."""
    removed: list[str]
    """Those that were made since the backup, and are gone."""
    undone: list[str] | None
    """Those that had changed, and are back as they were. None if there is no way to tell."""
    lost: list[str]
    """The executions that may have run since the backup. They are now LOST."""
    warnings: list[str]


class Copy(View):
    rows: dict[str, int]
    """How many were copied, for each table."""


class OldPepper(View):
    id: str
    position: int
    """Its place among the peppers, from 1 for the oldest."""
    needed: bool


class Rotation(View):
    pepper_id: str
    old_peppers: list[OldPepper]


class Concern(View):
    kind: str
    """Such as `failing`, `missed`, `approval` or `expiring`. More kinds may be added."""
    subject: str
    """The name of the job, token, hook or receiver."""
    about: str
    """Which of these the subject is: `job`, `token`, `hook` or `receiver`."""
    text: str
    time: datetime | None
    execution_id: str | None
    id: str | None
    """The id of the token or the hook."""
    related_job: str | None = None
    """The workflow in which a job failed, or the job that a hook could not start."""


class GateStatus(View):
    ok: bool
    """Whether nothing needs attention."""
    time: datetime
    concerns: list[Concern]
    cut: list[str]
    """The kinds of which there are more than are listed."""
    pauses: list[Pause]
    """Those in force. A pause is meant, so it does not count against `ok`."""

    @classmethod
    def of(cls, found: overview.Overview, pauses: list[Pause]) -> Self:
        concerns = [Concern.copy_of(each) for each in found.concerns]
        return cls(
            ok=not concerns, time=found.now, concerns=concerns, cut=list(found.cut), pauses=pauses
        )
