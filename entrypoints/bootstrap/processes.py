"""What a process needs around it: its log, metrics, threads, children and system limits."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import TYPE_CHECKING

from oncegate.adapters.machine import boot_id as boot_id
from oncegate.adapters.patterns import ChildPatterns
from oncegate.adapters.telemetry.log import JsonLog
from oncegate.adapters.telemetry.metrics import ProcessMetrics
from oncegate.adapters.threads import Pool as Pool
from oncegate.domain.upkeep.locations import PEPPERS_FILE, SETTINGS_FILE
from oncegate.ports.patterns import Patterns
from oncegate.ports.telemetry import Log, Metrics

if TYPE_CHECKING:  # A remote worker does not load pydantic.
    from oncegate.entrypoints.settings import Settings

LOW_CONCURRENCY = 32
"""This many jobs fit in the usual limit of 1,024 open files. The limit is raised only for more,
because each command must then start through a helper program that lowers it again."""


def orphan_reaper() -> Callable[[], None] | None:
    """What collects this process's ended orphans, or None if it inherits none."""
    from oncegate.adapters.runners.orphans import Orphans, inherits_orphans

    return Orphans().reap if inherits_orphans() else None


def require_run_as(users: Collection[str], home: Path, settings: "Settings") -> None:
    """Refuse to start unless commands can run as *users*, and be kept from the gate's files."""
    from oncegate.adapters.runners.accounts import require_switchable

    private = [home / PEPPERS_FILE, home / SETTINGS_FILE, settings.evidence_dir]
    if (database := Path(settings.database.value)).is_absolute():  # a URL is not
        private.append(database)
    require_switchable(users, [path.absolute() for path in private])


def raise_limit() -> None:
    from oncegate.adapters.runners import descriptors

    descriptors.raise_limit()


def make_room_for(concurrency: int) -> None:
    if concurrency > LOW_CONCURRENCY:
        raise_limit()


patterns: Callable[[], Patterns] = ChildPatterns
log: Callable[[], Log] = JsonLog
metrics: Callable[[Log], Metrics] = ProcessMetrics
