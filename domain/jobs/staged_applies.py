"""A job file's content, and the state of a large apply that is stored in several commits."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime

from msgspec import field

from oncegate.domain.jobs.calendars import ClosedDays
from oncegate.domain.jobs.changes import Effects
from oncegate.domain.jobs.jobs import Definition
from oncegate.domain.jobs.sources import Location
from oncegate.domain.values import Frozen


class JobFile(Frozen):
    """What a job file defines, or all the files of a folder."""

    jobs: Sequence[Definition]
    pools: Mapping[str, int] = field(default_factory=dict)
    """The size of each pool, by name."""
    calendars: Mapping[str, ClosedDays] = field(default_factory=dict)
    source: str | None = None
    """The source's name, if a file states it."""
    files: Mapping[str, str] = field(default_factory=dict)
    """The file that defines each job, by the job's name."""
    location: Location | None = None
    """None for jobs that are defined in code."""

    def with_place(self, sentence: str) -> str:
        """Put the file of the first job that *sentence* names in front of it."""
        named = re.search(r"\b[Jj]ob '([^']+)'", sentence)
        file = self.files.get(named[1]) if named else None
        return f"{file}: {sentence}" if file else sentence


class StagedApply(Frozen):
    id: str
    tenant: str
    source: str
    actor: str
    started_at: datetime


class StagedChanges(Frozen):
    changed: tuple[Definition, ...]
    pruned: tuple[str, ...]
    pruned_pools: tuple[str, ...] = ()
    pruned_calendars: tuple[str, ...] = ()
    effects: Mapping[str, Effects] = field(default_factory=dict)
    """For the audit events, by job name."""
