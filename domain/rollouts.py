"""A large change of job definitions that has been accepted, and is being stored in batches."""

from dataclasses import dataclass
from datetime import datetime

from oncegate.domain.jobs import Definition


@dataclass(frozen=True, slots=True)
class Rollout:
    id: str
    tenant: str
    source: str
    actor: str
    started_at: datetime


@dataclass(frozen=True, slots=True)
class RolloutContent:
    changed: tuple[Definition, ...]
    pruned: tuple[str, ...]
