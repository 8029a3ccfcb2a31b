"""The changes to jobs: those that an apply plans, and those that were made."""

from datetime import datetime
from typing import Any, Self

from pydantic import Field

from oncegate.domain.access.audit import AuditEvent
from oncegate.domain.jobs.changes import Change
from oncegate.entrypoints.views.base import View


class Difference(View):
    key: str
    """As in a job file, such as `env.REGION`."""
    old: Any
    """Null if the key was not set. A secret is masked, so `old` and `new` may look the same."""
    new: Any


class _Outcome(View):
    differences: list[Difference] = Field(default_factory=list)
    cancels: int = 0
    """How many waiting executions are cancelled because the job is pruned."""
    gains: list[str] = Field(default_factory=list)
    """Who gains the right to start the job. Those who may start every job are not listed."""
    losses: list[str] = Field(default_factory=list)


class JobChange(_Outcome):
    name: str
    action: str
    """`created`, `updated`, `renamed`, `unchanged` or `pruned`; for a source, `merged`."""
    keys: list[str]
    """Those that an update changes. `target` stands for all the keys that say what runs."""
    remarks: list[str] = Field(default_factory=list)
    """What is allowed, but is probably a mistake."""
    kind: str = "job"
    """`job`, `pool`, `calendar`, or `source` for one that a folder takes over."""
    file: str | None = None
    """The file that defines the job."""

    @classmethod
    def of(cls, change: Change, remarks: list[str], file: str | None) -> Self:
        effects = change.effects
        return cls(
            name=change.name,
            action=change.action,
            keys=list(change.keys),
            kind=change.kind,
            differences=[Difference.copy_of(each) for each in change.differences],
            cancels=effects.cancels,
            gains=list(effects.gains),
            losses=list(effects.losses),
            remarks=remarks,
            file=file,
        )


class PastChange(_Outcome):
    time: datetime
    actor: str
    action: str
    """The audit event's, such as `job.update` or `job.disable`."""

    @classmethod
    def of(cls, event: AuditEvent) -> Self:
        facts = {key: each for key, each in (event.after or {}).items() if key in cls.model_fields}
        return cls.model_validate(
            facts | {"time": event.time, "actor": event.actor, "action": event.action}
        )


class JobHistory(View):
    changes: list[PastChange]
