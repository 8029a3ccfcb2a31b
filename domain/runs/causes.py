"""The causes of executions, and `Start`, the request to create one."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from enum import StrEnum

from msgspec import field

from oncegate.domain.jobs.params import Param
from oncegate.domain.jobs.rules import Rules
from oncegate.domain.runs.items import FanOut, Item
from oncegate.domain.values import Frozen, Hidden


class TriggerType(StrEnum):
    """Never add a value here, because released clients reject unknown ones.

    Add a `Cause` instead.
    """

    OPEN_API = "OPEN_API"
    MANUAL = "MANUAL"
    SCHEDULED = "SCHEDULED"


class Cause(StrEnum):
    TOKEN = "token"
    HOOK = "hook"
    TRUST = "trust"
    MCP = "mcp"
    CONSOLE = "console"
    COMMAND = "command"
    LIBRARY = "library"
    SCHEDULE = "schedule"
    BACKFILL = "backfill"
    STEP = "step"


TRIGGER_TYPES = {
    Cause.TOKEN: TriggerType.OPEN_API,
    Cause.HOOK: TriggerType.OPEN_API,
    Cause.TRUST: TriggerType.OPEN_API,
    Cause.MCP: TriggerType.OPEN_API,
    Cause.CONSOLE: TriggerType.MANUAL,
    Cause.COMMAND: TriggerType.MANUAL,
    Cause.LIBRARY: TriggerType.MANUAL,
    Cause.SCHEDULE: TriggerType.SCHEDULED,
    Cause.BACKFILL: TriggerType.SCHEDULED,
}


class Parent(Frozen):
    """The workflow or the fan-out that starts an execution as one of its steps or items."""

    id: str
    step: str | None
    trigger_type: TriggerType
    revisions: Mapping[str, int] = field(default_factory=dict)
    """The job revisions that the workflow pinned, by job name. Nested workflows use them too."""
    item: int | None = None


class Start(Frozen):
    """A request to create an execution, with its cause, actor and parameters."""

    cause: Cause
    actor: str
    params: Hidden[Mapping[str, object]] = field(default_factory=dict)
    slot: datetime | None = None
    """The scheduled time that the execution runs for."""
    machine: str | None = None
    """The only machine that may run it."""
    run_at: datetime | None = None
    """The earliest time at which the execution may run."""
    deferred: bool = False
    """Whether overlap and pool are checked after the commit, so that the transaction takes no lock.
    """
    askers: frozenset[str] = frozenset()
    """The users who count as having requested the execution. None of them may approve it."""
    skip: str | None = None
    """If set, the execution is recorded as SKIPPED with this reason, and nothing runs."""
    fail: str | None = None
    """If set, the execution is recorded as FAILED with this reason, and nothing runs."""
    parent: Parent | None = None
    rerun_of: str | None = None
    """The id of the execution that this one reruns."""
    reruns_own_slot: bool = False
    """Whether that execution's slot came from its own job's schedule, not from a parent workflow.
    """
    resumes: str | None = None
    """The id of an earlier run of this workflow, whose successful steps are not run again."""
    secret_params: frozenset[str] = frozenset()
    """The parameters whose values are secret even if the job does not declare them so."""
    despite_pause: bool = False
    holder: str | None = None
    """The only remote worker that may run it."""
    fan_out: FanOut | None = None
    """If set, the execution runs its job once for each item."""
    items: Hidden[Sequence[Item] | None] = None

    def declared(self, rules: Rules) -> Sequence[Param]:
        """The parameters that it supplies: for a fan-out, those that all items share."""
        if self.fan_out is None:
            return rules.params
        return [each for each in rules.params if each.name not in self.fan_out.item_params]

    @property
    def runs(self) -> bool:
        return self.skip is None and self.fail is None

    @property
    def trigger_type(self) -> TriggerType:
        return self.parent.trigger_type if self.parent else TRIGGER_TYPES[self.cause]
