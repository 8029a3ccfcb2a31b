"""Jobs, as callers see them."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, Self

from msgspec.structs import fields
from pydantic import Field

from oncegate.domain.durations import format_duration
from oncegate.domain.jobs import approvals, params
from oncegate.domain.jobs.jobs import Definition
from oncegate.domain.jobs.params import ParamType, Scalar, Value
from oncegate.domain.jobs.polling import Poll
from oncegate.domain.jobs.rules import Misfire, Overlap, Rules
from oncegate.domain.runs.executions import Status
from oncegate.entrypoints.views.base import View
from oncegate.entrypoints.views.deliveries import Webhook
from oncegate.entrypoints.views.hooks import Subscription
from oncegate.entrypoints.views.targets import masked_target
from oncegate.usecases.jobs.jobs import JobSummary


class ParamSummary(View):
    """What a caller must know to give a value. A default or a pattern may be confidential."""

    name: str
    type: ParamType
    required: bool
    choices: list[Scalar]
    description: str
    min: int | float | None
    max: int | float | None
    secret: bool = False
    """Whether its value is stored encrypted and shown to no one."""


class Param(ParamSummary):
    default: Value | None
    pattern: str | None
    choices_from: str | None = None
    """The path in another job's result that `choices` were read from."""

    @classmethod
    def of(cls, param: params.Param) -> Self:
        return cls.copy_of(param, choices_from=param.choices_from and param.choices_from.path)


class Job(View):
    id: int
    job_name: str
    job_group: str
    description: str
    enabled: bool
    schedule: str | None
    """The first of `schedules`."""
    schedules: list[str] = Field(default_factory=list)
    timezone: str
    next_fire_time: datetime | None
    last_execution_status: Status | None
    last_execution_time: datetime | None
    params: Sequence[ParamSummary] | None = Field(None, exclude_if=lambda params: params is None)
    """At the service door, only for a token that may start the job."""

    @classmethod
    def of(cls, summary: JobSummary, **more: Any) -> Self:
        job, last = summary.job, summary.latest[0] if summary.latest else None
        return cls(
            id=job.id,
            job_name=job.name,
            job_group=job.rules.group,
            description=job.rules.description,
            enabled=job.enabled,
            schedule=next(iter(job.rules.all_schedules), None),
            schedules=list(job.rules.all_schedules),
            timezone=job.rules.timezone,
            next_fire_time=job.next_fire_at,
            last_execution_status=last.status if last else None,
            last_execution_time=last.triggered_at if last else None,
            **more,
        )


class Approval(View):
    by: list[str]
    expires: str


class Calendar(View):
    name: str
    holidays: str | None
    """A country or region, such as `DE-BY`."""
    closed: list[str]
    """Further days, and periods such as `2027-12-27..2027-12-31`."""


class JobDetail(Job):
    source: str
    target: dict[str, Any]
    """As in the job file, with stored values masked."""
    params: list[Param]
    on: list[Subscription]
    schedule_params: dict[str, dict[str, Value]] = Field(default_factory=dict)
    """The parameters of each schedule that sets any."""
    calendar: Calendar | None = None
    at: datetime | None
    misfire: Misfire
    timeout: str | None
    overlap: Overlap
    retries: int
    backoff: str
    poll: dict[str, str] | None = None
    """Its `every` and `for`."""
    share_output: bool
    idempotency_ttl: str | None
    lease: str | None
    lost_after: str | None = None
    isolate: bool
    memory: int | None = None
    """In bytes."""
    warn_after: str | None
    expect_success_within: str | None
    retention: str | None
    output_limit: int | None
    """In bytes."""
    approval: Approval | None
    pool: str | None
    runs_on: list[str]
    runs_on_each: list[str]
    max_parallel: int | None
    fail_fast: bool | None
    priority: int
    notify: list[Webhook]

    @classmethod
    def defined(cls, summary: JobSummary, definition: Definition) -> Self:
        rules = definition.rules
        own = cls.model_fields.keys() - Job.model_fields.keys() - {"on", "calendar"}
        plain = {key.name: getattr(rules, key.name) for key in fields(Rules) if key.name in own}
        return cls.of(
            summary,
            source=summary.job.source,
            schedule_params={
                each.cron: each.params for each in rules.schedule_entries if each.params
            },
            calendar=summary.closed_days
            and Calendar.copy_of(summary.closed_days, name=rules.calendar),
            target=masked_target(definition),
            params=[Param.of(param) for param in summary.job.rules.params],
            on=[Subscription.of(each) for each in rules.on],
            notify=[Webhook.of(hook) for hook in definition.notify],
            **{key: _shown(value) for key, value in plain.items()},
        )


class CheckedJob(View):
    name: str
    remarks: list[str]
    """What is allowed, but is probably a mistake."""


class ImportedCrontab(View):
    toml: str
    """The text of a job file."""
    remarks: list[str]
    """Each names a line of the crontab, and says how its behaviour will differ."""


def _shown(value: object) -> object:
    if isinstance(value, Poll):
        return {"every": format_duration(value.every), "for": format_duration(value.limit)}
    if isinstance(value, approvals.Approval):
        return Approval(by=list(value.by), expires=format_duration(value.expires))
    return format_duration(value) if isinstance(value, timedelta) else value
