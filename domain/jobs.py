"""Jobs: what can be run, and by which rules."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from datetime import datetime, timedelta

from oncegate.domain.errors import Invalid
from oncegate.domain.receivers import Receiver
from oncegate.domain.rules import Misfire, Rules
from oncegate.domain.targets import Function, OnDevice, Target

PYTHON_SOURCE = "<python>"
# A lane names who can run an execution. A decorated function has a lane of its own.
WORKER_LANE = "worker"
DEVICE_LANE = "device"

_NAME = re.compile(r"[^\W\d_][\w.-]{0,99}")
_ID = re.compile(r"[0-9]{1,18}")
_HICCUP, _GRACE = timedelta(seconds=5), timedelta(minutes=1)


@dataclass(frozen=True, slots=True)
class Definition:
    """A job as its author wrote it."""

    name: str
    target: Target
    rules: Rules = field(default_factory=Rules)
    notify: tuple[Receiver, ...] = ()

    def __post_init__(self) -> None:
        if not _NAME.fullmatch(self.name):
            raise Invalid(
                "A job's name is a letter, then up to 99 letters, digits, '.', '_' or '-'."
            )
        if isinstance(self.target, OnDevice) and not (self.rules.lease or self.rules.timeout):
            raise Invalid("A device job with no 'timeout' needs a 'lease'.")

    def lane(self, tenant: str) -> str:
        match self.target:
            case OnDevice():
                return DEVICE_LANE
            case Function():
                return function_lane(tenant, self.name)
        return WORKER_LANE

    def lease_end(self, started_at: datetime, now: datetime, default: timedelta) -> datetime:
        """When a lease that is taken or renewed now runs out."""
        rules = self.rules
        if not isinstance(self.target, OnDevice):
            return now + (rules.lease or default)
        # No one can stop a device, so its lease is also what enforces the timeout.
        end = now + (rules.lease or rules.timeout or default)
        return end if rules.timeout is None else min(end, started_at + rules.timeout)

    def changes_from(self, old: "Definition") -> tuple[str, ...]:
        """The keys that differ, without their values."""
        pairs = {"target": (old.target, self.target), "notify": (old.notify, self.notify)} | {
            key.name: (getattr(old.rules, key.name), getattr(self.rules, key.name))
            for key in fields(Rules)
        }
        return tuple(key for key, (before, after) in pairs.items() if before != after)


@dataclass(frozen=True, slots=True)
class Job:
    id: int
    tenant: str
    name: str
    source: str
    revision: int
    """Names the stored definition, which never changes: an edit makes a new revision."""
    lane: str
    rules: Rules
    enabled: bool = True
    pruned: bool = False
    next_fire_at: datetime | None = None
    last_fired_at: datetime | None = None


@dataclass(frozen=True, slots=True)
class Firing:
    """What becomes of a slot that is due."""

    runs: bool
    next_fire_at: datetime | None


def firing(
    slot: datetime, now: datetime, misfire: Misfire, after: Callable[[datetime], datetime | None]
) -> Firing:
    """A slot that is a little late just runs. After an outage, one record stands for them all."""
    following = after(slot)
    overtaken = following is not None and following <= now
    if now - slot <= (_HICCUP if overtaken else _GRACE):
        return Firing(True, following)
    return Firing(misfire is Misfire.RUN_ONCE, after(now))


def function_lane(tenant: str, job: str) -> str:
    return f"function:{job}:{tenant}"


def reference(job: str | int) -> str | int | None:
    """The id or the name that a caller means, or None if it can be neither."""
    text = str(job)
    if _ID.fullmatch(text):
        return int(text)
    return text if _NAME.fullmatch(text) else None
