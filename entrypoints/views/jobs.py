"""Jobs, as callers see them."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any, Self

from oncegate.domain import targets
from oncegate.domain.durations import spell
from oncegate.domain.executions import Status
from oncegate.domain.jobs import Definition, Ending, Misfire, Overlap
from oncegate.domain.params import ParamType, Value
from oncegate.domain.secret import MASK
from oncegate.entrypoints.views.base import View
from oncegate.usecases.jobs import Standing


class Job(View):
    id: int
    job_name: str
    job_group: str
    description: str
    enabled: bool
    schedule: str | None
    timezone: str
    next_fire_time: datetime | None
    last_execution_status: Status | None
    last_execution_time: datetime | None

    @classmethod
    def of(cls, standing: Standing, **more: Any) -> Self:
        job, last = standing.job, standing.latest[0] if standing.latest else None
        return cls(
            id=job.id,
            job_name=job.name,
            job_group=job.rules.group,
            description=job.rules.description,
            enabled=job.enabled,
            schedule=job.rules.schedule,
            timezone=job.rules.timezone,
            next_fire_time=job.next_fire_at,
            last_execution_status=last.status if last else None,
            last_execution_time=last.triggered_at if last else None,
            **more,
        )


class Param(View):
    name: str
    type: ParamType
    required: bool
    default: Value | None
    choices: list[Value]
    pattern: str | None
    description: str


class Webhook(View):
    url: str
    """Its origin only."""
    secret_env: str
    on: list[Ending]


class JobDetail(Job):
    source: str
    target: dict[str, Any]
    """As in the job file, with stored values masked."""
    params: list[Param]
    at: datetime | None
    misfire: Misfire
    timeout: str | None
    overlap: Overlap
    retries: int
    backoff: str
    share_output: bool
    idempotency_ttl: str | None
    lease: str | None
    notify: list[Webhook]

    @classmethod
    def defined(cls, standing: Standing, definition: Definition) -> Self:
        rules = definition.rules
        return cls.of(
            standing,
            source=standing.job.source,
            target=_target(definition.target),
            params=[Param.copy_of(param) for param in rules.params],
            at=rules.at,
            misfire=rules.misfire,
            timeout=_spelt(rules.timeout),
            overlap=rules.overlap,
            retries=rules.retries,
            backoff=spell(rules.backoff),
            share_output=rules.share_output,
            idempotency_ttl=_spelt(rules.idempotency_ttl),
            lease=_spelt(rules.lease),
            notify=[
                Webhook(
                    url=targets.origin(hook.url), secret_env=hook.secret_env, on=sorted(hook.on)
                )
                for hook in definition.notify
            ],
        )


class JobChange(View):
    name: str
    action: str
    """`created`, `updated`, `unchanged` or `pruned`."""
    keys: list[str]
    """Those that an update changes."""


def _spelt(length: timedelta | None) -> str | None:
    return None if length is None else spell(length)


def _target(target: targets.Target) -> dict[str, Any]:
    match target:
        case targets.Command(command, cwd, env):
            return {"command": command, "cwd": cwd, "env": _masked(env)}
        case targets.Http(url, method, headers):
            shown = f"{targets.origin(url)}/{MASK}"
            return {"http": {"url": shown, "method": method, "headers": _masked(headers)}}
        case targets.Python(function, cwd):
            return {"python": function, "cwd": cwd}
        case targets.Function(function):
            return {"python": function}
        case targets.OnDevice():
            return {"device": True}


def _masked(values: Mapping[str, targets.Setting]) -> dict[str, object]:
    return {
        name: {"fromEnv": value.from_env} if isinstance(value, targets.FromEnv) else MASK
        for name, value in values.items()
    }
