"""What reads job definitions and their schedules."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from oncegate.adapters import jobfile
from oncegate.adapters.calendar import CronCalendar
from oncegate.adapters.jobfile import inline, signatures
from oncegate.domain.errors import Invalid
from oncegate.domain.jobs import targets
from oncegate.domain.jobs.jobs import Definition
from oncegate.domain.jobs.sources import Location
from oncegate.domain.jobs.staged_applies import JobFile
from oncegate.entrypoints.bootstrap import notifiers
from oncegate.ports.calendar import Calendar
from oncegate.ports.patterns import Patterns

calendar: Callable[[], Calendar] = CronCalendar
from_function, from_steps = signatures.definition, inline.workflow_in_code


def from_path(path: str | os.PathLike[str], calendar: Calendar, patterns: Patterns) -> JobFile:
    """What a job file defines, or all the job files of a folder."""
    if not os.fspath(path).strip():  # `Path` would take it for the current folder.
        raise Invalid("The path of the job file or folder is empty.")
    return jobfile.read_all(Path(path), calendar, patterns)


def located(path: str | os.PathLike[str]) -> Path:
    return jobfile.located(Path(path))


def location(path: Path, last_path: str | None, *, named: bool) -> Location:
    """Compare *path* with the one that its source was last applied from."""
    try:
        replaces = last_path is not None and path.samefile(last_path)
    except OSError as error:  # A path that this user may not look at may well exist.
        replaces = isinstance(error, FileNotFoundError | NotADirectoryError)
    return Location(str(path), path.is_dir(), named, last_path if replaces else None)


def remarks(definition: Definition) -> list[str]:
    """What is allowed in a job, but is probably a mistake or will not work on this machine."""
    # A job with labels may be meant for another machine, whose folders this one cannot see.
    is_folder = (lambda _: True) if definition.rules.labels else _is_folder
    return [
        *targets.remarks(definition.target, is_folder),
        *notifiers.remarks(definition.notify),
        *(
            f"Step {step!r}: {each}"
            for step, job in definition.inline.items()
            for each in remarks(job)
        ),
    ]


def temporary_cwd(definition: Definition, home: Path) -> list[str]:
    """Remark on a `cwd` that will not last, unless the gate's *home* is just as temporary."""
    found = (job.target for job in definition.with_inline)
    folders = [each.cwd for each in found if isinstance(each, targets.Command | targets.Python)]
    if not any(map(_is_temporary, folders)) or _is_temporary(str(home.absolute())):
        return []
    return [
        "Its cwd is in a temporary folder, and the job fails once that is removed. Set 'cwd', or "
        "apply from a checkout that stays."
    ]


def _is_temporary(path: str) -> bool:
    folders = "/tmp", "/var/tmp", "/dev/shm", tempfile.gettempdir()  # noqa: S108
    return path.startswith(tuple(f"{folder}/" for folder in folders))


def _is_folder(path: str) -> bool:
    return os.path.isdir(os.path.expanduser(path))  # noqa: PTH111, PTH112


def from_crontab(
    text: str,
    calendar: Calendar,
    *,
    system: bool,
    timezone: str | None,
    busybox: bool,
    runs_on: tuple[str, ...],
) -> tuple[str, list[str]]:
    """The text of a job file, and remarks on the lines that will behave differently."""
    from oncegate.adapters import crontab

    return crontab.convert(
        text, calendar, system=system, timezone=timezone, busybox=busybox, runs_on=runs_on
    )


def schema() -> dict[str, Any]:
    from oncegate.adapters.jobfile.schema import schema

    return schema()
