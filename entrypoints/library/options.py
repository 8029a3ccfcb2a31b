"""The keywords of `@gate.job`, for type checkers and editors. They are a job file's."""

from collections.abc import Mapping, Sequence
from typing import Literal, NotRequired, TypedDict

from oncegate.domain.jobs.rules import RuleOptions


class Webhook(TypedDict):
    url: str
    secret_env: str
    name: NotRequired[str]
    on: NotRequired[Sequence[str]]


class Alert(TypedDict):
    to: str | Mapping[str, str]
    name: NotRequired[str]
    on: NotRequired[Sequence[str]]
    output: NotRequired[bool]


class StepOptions(TypedDict):
    job: str
    after: NotRequired[str | Sequence[str]]
    when: NotRequired[Literal["success", "failure", "always"]]
    params: NotRequired[Mapping[str, object]]


class JobOptions(RuleOptions, total=False):
    notify: Sequence[Webhook | Alert] | None


class FunctionOptions(JobOptions, total=False):
    env: Mapping[str, str | Mapping[str, str | Sequence[str]]] | None
