"""The keywords of `@gate.job`, for type checkers and editors. They are a job file's."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NotRequired, TypedDict

from oncegate.domain.durations import Duration


class Notify(TypedDict):
    url: str
    secret_env: str
    on: NotRequired[Sequence[str]]


class JobOptions(TypedDict, total=False):
    group: str | None
    description: str | None
    schedule: str | None
    at: datetime | str | None
    timezone: str | None
    misfire: Literal["skip", "run-once"] | None
    timeout: Duration | None
    overlap: Literal["allow", "skip", "queue"] | None
    retries: int | None
    backoff: Duration | None
    share_output: bool | None
    idempotency_ttl: Duration | None
    lease: Duration | None
    isolate: bool | None
    warn_after: Duration | None
    expect_success_within: Duration | None
    retention: Duration | None
    notify: Sequence[Notify] | None
