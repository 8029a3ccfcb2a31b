"""A job file's content, and the state of a large apply that is stored in several commits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from oncegate.domain.jobs.jobs import Definition


@dataclass(frozen=True, slots=True)
class JobFile:
    jobs: Sequence[Definition]
    pools: Mapping[str, int] = field(default_factory=dict)
    """The size of each pool, by name."""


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
    pruned_pools: tuple[str, ...] = ()
