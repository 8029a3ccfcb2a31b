"""A job file's content, and the state of a large apply that is stored in several commits."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from msgspec import field

from oncegate.domain.jobs.jobs import Definition
from oncegate.domain.values import Frozen


class JobFile(Frozen):
    jobs: Sequence[Definition]
    pools: Mapping[str, int] = field(default_factory=dict)
    """The size of each pool, by name."""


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
