"""What reads job definitions and their schedules."""

from collections.abc import Callable, Mapping
from pathlib import Path

from oncegate.adapters import jobfile
from oncegate.adapters.calendar import CronCalendar
from oncegate.adapters.jobfile import signatures
from oncegate.domain.jobs import Definition
from oncegate.ports.calendar import Calendar


def calendar() -> Calendar:
    return CronCalendar()


def from_file(path: Path, calendar: Calendar) -> list[Definition]:
    return jobfile.read(path, calendar)


def from_function(
    name: str, function: Callable[..., object], options: Mapping[str, object], calendar: Calendar
) -> Definition:
    return signatures.definition(name, function, options, calendar)
