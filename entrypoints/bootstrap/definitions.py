"""What reads job definitions and their schedules."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from oncegate.adapters import jobfile
from oncegate.adapters.calendar import CronCalendar
from oncegate.adapters.jobfile import signatures, steps
from oncegate.domain.jobs import targets
from oncegate.domain.jobs.jobs import Definition
from oncegate.domain.jobs.staged_applies import JobFile
from oncegate.entrypoints.bootstrap import notifiers
from oncegate.ports.calendar import Calendar
from oncegate.ports.patterns import Patterns

calendar: Callable[[], Calendar] = CronCalendar
from_function, from_steps = signatures.definition, steps.definition


def from_file(path: Path, calendar: Calendar, patterns: Patterns) -> JobFile:
    file = jobfile.read(path, calendar)
    jobfile.match_defaults(path, file.jobs, patterns)
    return file


def remarks(definition: Definition) -> list[str]:
    """What is allowed in a job, but is probably a mistake or will not work on this machine."""
    return [
        *targets.remarks(definition.target, _is_folder),
        *notifiers.remarks(definition.notify),
    ]


def _is_folder(path: str) -> bool:
    return os.path.isdir(os.path.expanduser(path))  # noqa: PTH111, PTH112


def from_crontab(
    text: str, calendar: Calendar, *, system: bool, timezone: str | None, busybox: bool
) -> tuple[str, list[str]]:
    """The text of a job file, and remarks on the lines that will behave differently."""
    from oncegate.adapters import crontab

    return crontab.convert(text, calendar, system=system, timezone=timezone, busybox=busybox)


def schema() -> dict[str, Any]:
    from oncegate.adapters.jobfile.schema import schema

    return schema()
