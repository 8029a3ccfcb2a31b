"""The keys of a job that hold no secret.

To add a key, give it a field in `Rules`, a line in `RuleOptions` and a field in the view
`JobDetail`. Its reader and its JSON Schema follow from the field's type and docstring.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Literal, NotRequired, TypedDict

from msgspec import field

from oncegate.domain.durations import Duration
from oncegate.domain.errors import Invalid
from oncegate.domain.jobs import pools
from oncegate.domain.jobs.approvals import Approval
from oncegate.domain.jobs.calendars import INSTANT
from oncegate.domain.jobs.params import Param, Value, resolve
from oncegate.domain.jobs.polling import Poll
from oncegate.domain.jobs.steps import require_parallel
from oncegate.domain.jobs.subscriptions import Subscription, check_subscriptions
from oncegate.domain.sizes import Size
from oncegate.domain.text import label, suggestion
from oncegate.domain.values import Frozen

MAX_RETRIES = 100
MAX_SCHEDULES = 50
MAX_LABELS = 8
MAX_PRIORITY = 1000
LONGEST_BACKOFF = timedelta(hours=1)
REBOOT = "@reboot"

NextFireTime = Callable[[str, str, datetime], datetime | None]
"""Takes an expression, a time zone and an instant, and gives the first fire time after it."""


class Overlap(StrEnum):
    ALLOW = "allow"
    SKIP = "skip"
    QUEUE = "queue"
    LATEST = "latest"


class Misfire(StrEnum):
    SKIP = "skip"
    RUN_ONCE = "run-once"


class Schedule(Frozen):
    """A schedule with parameters of its own."""

    cron: str
    """A cron or Quartz expression, or "@reboot"."""
    params: Mapping[str, Value] = field(default_factory=dict)
    """The values for the runs of this schedule."""

    def check(self, declared: Sequence[Param]) -> None:
        known = {param.name: param for param in declared}
        for name in self.params:
            if name not in known:
                raise Invalid(
                    f"The schedule {self.cron!r} sets {name!r}, which is no parameter of the "
                    f"job{suggestion(name, known)}"
                )
            if known[name].secret:
                raise Invalid(f"A schedule cannot set the secret parameter {name!r}.")
        for param in declared:
            if param.required and param.name not in self.params:
                raise Invalid(
                    f"The schedule {self.cron!r} must set the required parameter {param.name!r}; "
                    "write it as { cron = ..., params = { ... } }, or give the parameter a default."
                )
        if self.params:
            resolve(declared, self.params)


class Rules(Frozen):
    """The part of a job that holds no secret, and all that a trigger needs to know."""

    group: str = "default"
    """A grant can name the group in place of its jobs."""
    description: str = ""
    """Shown to everyone who may read the job."""
    params: tuple[Param, ...] = ()
    """The values that a caller may pass."""
    on: tuple[Subscription, ...] = ()
    """The hooks whose events start the job."""
    schedule: str | tuple[str | Schedule, ...] | None = None
    """A cron or Quartz expression, "@reboot", a table with `cron` and `params`, or a list."""
    calendar: str | None = None
    """The calendar on whose closed days the schedule has no slots."""
    at: datetime | None = None
    """The time of a single run."""
    timezone: str = "UTC"
    """The IANA zone in which `schedule` and `at` are read."""
    misfire: Misfire = Misfire.SKIP
    """Whether slots that were missed during an outage are skipped, or run once."""
    timeout: timedelta | None = timedelta(hours=1)
    """The longest that an attempt may run, or "none"."""
    overlap: Overlap = Overlap.ALLOW
    """Whether a new execution runs, is skipped or queues while an earlier one is unfinished."""
    retries: int = 0
    """How many further attempts follow a failure."""
    backoff: timedelta = timedelta(seconds=1)
    """The pause before the first retry."""
    poll: Poll | None = None
    """Exit status 75, or `oncegate.TryLater`, frees the slot and tries again later."""
    share_output: bool = False
    """Whether the service door shows the output."""
    idempotency_ttl: timedelta | None = None
    """How long an idempotency key is remembered after its execution has ended."""
    lease: timedelta | None = None
    """How long a run may go without a heartbeat."""
    lost_after: timedelta | None = None
    """How long a command, or a job on a remote worker, goes on while the gate is out of reach."""
    isolate: bool = False
    """Whether a Python function runs in a child process, which timeout and cancel can kill."""
    memory: Size | None = None
    """A command or an isolated job is killed when its processes together use more than this."""
    warn_after: timedelta | None = None
    """A run that takes longer raises the event "slow"."""
    expect_success_within: timedelta | None = None
    """This long without a success raises the event "missed"."""
    retention: timedelta | None = None
    """How long the job's executions are kept."""
    output_limit: Size | None = None
    """How much of an execution's output is kept."""
    approval: Approval | None = None
    """Who must approve each execution before it runs."""
    pool: str | None = None
    """The pool whose size limits how many attempts run at once."""
    runs_on: tuple[str, ...] = ()
    """The labels that a worker needs, all of them, to run the job."""
    runs_on_each: tuple[str, ...] = ()
    """The job runs once on every remote worker that has all of these labels."""
    max_parallel: int | None = None
    """With `runs_on_each`: on how many workers the job may run at once. The default is 100."""
    fail_fast: bool | None = None
    """With `runs_on_each`: whether it starts on no more workers after a failure, as by default."""
    priority: int = 0
    """Among a tenant's waiting executions, one with a higher priority goes first."""

    def __post_init__(self) -> None:
        if self.pool is not None:
            pools.name(self.pool, "A pool's name")
        if self.calendar is not None:
            pools.name(self.calendar, "A calendar's name")
        for each in self.labels:
            pools.name(each, "A label")
        if len(self.labels) > MAX_LABELS:
            raise Invalid(f"A job has at most {MAX_LABELS} labels.")
        require_parallel(self.max_parallel)
        if abs(self.priority) > MAX_PRIORITY:
            raise Invalid(f"'priority' must be from -{MAX_PRIORITY} to {MAX_PRIORITY}.")
        if label(self.group, "The group") != self.group:
            raise Invalid("The group must not begin or end with a space.")
        if self.schedule is not None and self.at is not None:
            raise Invalid("A job has a 'schedule' or an 'at', not both.")
        if len(self.all_schedules) > MAX_SCHEDULES:
            raise Invalid(f"A job has at most {MAX_SCHEDULES} schedules.")
        if not 0 <= self.retries <= MAX_RETRIES:
            raise Invalid(f"'retries' must be from 0 to {MAX_RETRIES}.")
        if len({param.name.upper() for param in self.params}) < len(self.params):
            raise Invalid("Two parameters differ only in letter case, so would share a variable.")
        check_subscriptions(self.on, self.params)
        if len({*self.all_schedules}) < len(self.all_schedules):
            raise Invalid("A schedule is listed twice, and one slot makes only one run.")
        for entry in self.schedule_entries:
            entry.check(self.params)
        if self.at is not None:
            for param in self.params:
                if param.required:
                    raise Invalid(
                        f"A job's 'at' cannot supply the required parameter {param.name!r}; "
                        "give it a default."
                    )

    @property
    def schedule_entries(self) -> list[Schedule]:
        written = (self.schedule,) if isinstance(self.schedule, str) else self.schedule or ()
        return [Schedule(each) if isinstance(each, str) else each for each in written]

    @property
    def labels(self) -> tuple[str, ...]:
        """All the labels that a worker needs."""
        return tuple(dict.fromkeys((*self.runs_on, *self.runs_on_each)))

    @property
    def all_schedules(self) -> tuple[str, ...]:
        """Every schedule in the order written, including "@reboot"."""
        return tuple(each.cron for each in self.schedule_entries)

    @property
    def schedules(self) -> tuple[str, ...]:
        """The cron and Quartz expressions, without "@reboot"."""
        return tuple(each for each in self.all_schedules if each != REBOOT)

    @property
    def at_reboot(self) -> bool:
        return REBOOT in self.all_schedules

    @property
    def timing(self) -> tuple[frozenset[str], datetime | None, str, str | None]:
        """The fields that a job's slots depend on, for detecting a change of schedule."""
        return frozenset(self.schedules), self.at, self.timezone, self.calendar

    def next_slot(self, next_fire_time: NextFireTime, after: datetime) -> datetime | None:
        """Return the first slot strictly after *after*, as if no day were closed.

        Schedules that fire together give one slot.
        """
        if self.at is not None:
            return self.at if self.at > after else None
        slots = (next_fire_time(each, self.timezone, after) for each in self.schedules)
        return min(filter(None, slots), default=None)

    def params_at(self, next_fire_time: NextFireTime, slot: datetime) -> Mapping[str, Value]:
        """The parameters of a slot. If several schedules share it, the first one's count."""
        entries = [each for each in self.schedule_entries if each.cron != REBOOT]
        if len(entries) > 1 and any(each.params for each in entries):
            # The zone may no longer exist. The slot is then skipped, but still needs valid values.
            with suppress(Invalid):
                for each in entries:
                    if next_fire_time(each.cron, self.timezone, slot - INSTANT) == slot:
                        return each.params
        return entries[0].params if entries else {}

    @property
    def params_at_reboot(self) -> Mapping[str, Value]:
        return next((each.params for each in self.schedule_entries if each.cron == REBOOT), {})

    def pause_after(self, attempt: int) -> timedelta:
        seconds = self.backoff.total_seconds() * 2 ** (attempt - 1)
        return max(self.backoff, timedelta(seconds=min(seconds, LONGEST_BACKOFF.total_seconds())))


class ApprovalOptions(TypedDict):
    by: str | Sequence[str]
    expires: NotRequired[Duration]


PollOptions = TypedDict("PollOptions", {"every": Duration, "for": Duration})


class SubscriptionOptions(TypedDict):
    hook: str
    when: NotRequired[Mapping[str, object]]
    params: NotRequired[Mapping[str, object]]


class ScheduleOptions(TypedDict):
    cron: str
    params: NotRequired[Mapping[str, object]]


class RuleOptions(TypedDict, total=False):
    """The fields of `Rules` as keywords of `@gate.job`, for type checkers and editors."""

    group: str | None
    description: str | None
    on: SubscriptionOptions | Sequence[SubscriptionOptions] | None
    schedule: str | ScheduleOptions | Sequence[str | ScheduleOptions] | None
    calendar: str | None
    at: datetime | str | None
    timezone: str | None
    misfire: Literal["skip", "run-once"] | None
    timeout: Duration | None
    overlap: Literal["allow", "skip", "queue", "latest"] | None
    retries: int | None
    backoff: Duration | None
    poll: PollOptions | None
    share_output: bool | None
    idempotency_ttl: Duration | None
    lease: Duration | None
    lost_after: Duration | None
    isolate: bool | None
    memory: str | int | None
    warn_after: Duration | None
    expect_success_within: Duration | None
    retention: Duration | None
    output_limit: str | int | None
    approval: ApprovalOptions | None
    pool: str | None
    runs_on: str | Sequence[str] | None
    runs_on_each: str | Sequence[str] | None
    max_parallel: int | None
    fail_fast: bool | None
    priority: int | None
