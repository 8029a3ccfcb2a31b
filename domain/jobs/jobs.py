"""Jobs: what can be run, and by which rules."""

import re
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from typing import assert_never

from msgspec import field
from msgspec.structs import fields

from oncegate.domain.errors import Invalid
from oncegate.domain.jobs.placement import Placement, RunnerKind
from oncegate.domain.jobs.receivers import Receiver, check_names
from oncegate.domain.jobs.rules import Misfire, Rules
from oncegate.domain.jobs.steps import Workflow
from oncegate.domain.jobs.targets import Command, Function, Http, OnDevice, Python, Target
from oncegate.domain.messages import message
from oncegate.domain.text import suggestion
from oncegate.domain.values import Frozen, replace

PYTHON_SOURCE = "<python>"
_NAME = re.compile(r"[^\W\d_][\w.-]{0,99}")
_ID = re.compile(r"[0-9]{1,18}")
_LATE, _GRACE = timedelta(seconds=5), timedelta(minutes=1)
DAMAGED = message("definition_damaged", "Its stored definition is damaged; apply the job again.")


class Definition(Frozen):
    """A job's definition, as written in a job file or in code."""

    name: str
    target: Target
    rules: Rules = field(default_factory=Rules)
    notify: tuple[Receiver, ...] = ()
    renamed_from: str | None = None
    """The job's earlier name. The job keeps its id, history, grants and slots."""
    inline: Mapping[str, "Definition"] = field(default_factory=dict)
    """For each step of a workflow that carries its own target, the job that it runs."""
    is_inline: bool = False
    """Whether this is such a job, whose name is made from its workflow's and its step's."""

    def __post_init__(self) -> None:
        if not (self.is_inline or _NAME.fullmatch(self.name)):
            raise Invalid(
                "A job's name is a letter, then up to 99 letters, digits, '.', '_' or '-'."
            )
        if self.renamed_from is not None and not _NAME.fullmatch(self.renamed_from):
            raise Invalid("'renamed_from' must be the name of a job.")
        if isinstance(self.target, OnDevice) and not (self.rules.lease or self.rules.timeout):
            raise Invalid("A device job with no 'timeout' needs a 'lease'.")
        if isinstance(self.target, OnDevice) and self.rules.runs_on:
            raise Invalid(
                "A device job cannot have 'runs_on'; a device's grant decides what it runs."
            )
        if self.rules.isolate and not isinstance(self.target, Python | Function):
            raise Invalid("Only a Python job takes 'isolate'.")
        if self.rules.memory and not (self.rules.isolate or isinstance(self.target, Command)):
            raise Invalid("Only a command, or a Python job with 'isolate', takes 'memory'.")
        if self.rules.poll and not isinstance(self.target, Command | Python | Function):
            raise Invalid("Only a command or a Python job takes 'poll'.")
        self._check_each_worker(self.rules)
        check_names(self.notify)
        if isinstance(self.target, Workflow):
            self._check_workflow(self.target)

    def _check_each_worker(self, rules: Rules) -> None:
        if not rules.runs_on_each:
            if rules.max_parallel is not None or rules.fail_fast is not None:
                raise Invalid(
                    "Only a job with 'runs_on_each', or a step with 'for_each', "
                    "takes 'max_parallel' and 'fail_fast'."
                )
        elif not isinstance(self.target, Command | Http | Python):
            raise Invalid("Only a 'command', 'http' or 'python' job takes 'runs_on_each'.")
        elif rules.at_reboot:
            raise Invalid("A job with '@reboot' runs on the worker that booted; use 'runs_on'.")

    def _check_workflow(self, workflow: Workflow) -> None:
        if self.rules.at_reboot:
            raise Invalid("A workflow is not tied to a machine, so it cannot have '@reboot'.")
        declared = [param.name for param in self.rules.params]
        for name, step in workflow.steps.items():
            for source in step.all_sources:
                if source.step is None and source.keys[0] not in declared:
                    raise Invalid(
                        f"The step {name!r} takes a value from {source.path!r}, but the workflow "
                        f"has no such parameter{suggestion(source.keys[0], declared)}"
                    )

    @property
    def with_inline(self) -> tuple["Definition", ...]:
        """This job, and the jobs of its inline steps."""
        return self, *self.inline.values()

    @property
    def has_children(self) -> bool:
        """Whether its executions run nothing themselves, but wait for steps or items."""
        return isinstance(self.target, Workflow) or bool(self.rules.runs_on_each)

    @property
    def placement(self) -> Placement:
        rules = self.rules
        anywhere = Placement(labels=rules.labels, priority=rules.priority, pool=rules.pool)
        match self.target:
            case Command(user=user):
                return replace(anywhere, user=user)
            case Http() | Python():
                return anywhere
            case Function():
                return replace(anywhere, runner=RunnerKind.FUNCTION, function=self.name)
            case OnDevice():
                return replace(anywhere, runner=RunnerKind.DEVICE)
            case Workflow():
                return Placement(RunnerKind.WORKFLOW)
            case _:
                assert_never(self.target)

    def require_brokerable(self) -> None:
        """Refuse a job that needs a particular worker, which Celery cannot guarantee."""
        asked = {
            "'runs_on'": self.rules.runs_on,
            "'runs_on_each'": self.rules.runs_on_each,
            "'user'": self.placement.user,
            "'@reboot'": self.rules.at_reboot,
        }
        for key in filter(asked.get, asked):
            raise Invalid(
                f"The job {self.name!r} uses {key}, which the Celery engine cannot honour."
            )

    def lease_end(self, started_at: datetime, now: datetime, default: timedelta) -> datetime:
        """When a lease that is taken or renewed now runs out."""
        rules = self.rules
        if not isinstance(self.target, OnDevice):
            return now + (rules.lease or default)
        # The gate cannot stop a device, so it enforces the timeout by capping the lease.
        end = now + (rules.lease or rules.timeout or default)
        return end if rules.timeout is None else min(end, started_at + rules.timeout)

    def changes_from(self, old: "Definition") -> tuple[str, ...]:
        """Return the names of the job keys whose values differ from those in *old*."""
        targets = (old.target, old.inline), (self.target, self.inline)
        pairs = {"target": targets, "notify": (old.notify, self.notify)} | {
            key.name: (getattr(old.rules, key.name), getattr(self.rules, key.name))
            for key in fields(Rules)
        }
        return tuple(key for key, (before, after) in pairs.items() if before != after)


class Job(Frozen):
    id: int
    tenant: str
    name: str
    source: str
    revision: int
    """The id of the stored definition, which is immutable: an edit makes a new revision."""
    placement: Placement
    rules: Rules
    enabled: bool = True
    pruned: bool = False
    next_fire_at: datetime | None = None
    last_fired_at: datetime | None = None
    cursor_moved_at: datetime | None = None
    """When `next_fire_at` was computed.

    A time in the future shows that the clock was wrong then.
    """

    @classmethod
    def defined(cls, tenant: str, source: str, new: Definition, random: bytes) -> "Job":
        """A job that has no id yet, at a new revision whose id is made from 8 *random* bytes."""
        revision = int.from_bytes(random) >> 1
        return cls(0, tenant, new.name, source, revision, new.placement, new.rules)


class Firing(Frozen):
    """Whether a due slot of a schedule runs, and when the schedule fires next."""

    runs: bool
    next_fire_at: datetime | None


def firing(
    slot: datetime, now: datetime, misfire: Misfire, after: Callable[[datetime], datetime | None]
) -> Firing:
    """Decide whether a due slot runs, and which slot comes next.

    A slot that is slightly late still runs. After an outage, one execution stands for all the
    missed slots, and *misfire* decides whether it runs.
    """
    following = after(slot)
    overtaken = following is not None and following <= now
    if now - slot <= (_LATE if overtaken else _GRACE):
        return Firing(True, following)
    return Firing(misfire is Misfire.RUN_ONCE, after(now))


def reference(job: str | int) -> str | int | None:
    """Parse *job* as a job's id or name. Return None if it is valid as neither."""
    text = str(job)
    if _ID.fullmatch(text):
        return int(text)
    return text if _NAME.fullmatch(text) else None
