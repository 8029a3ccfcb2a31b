"""The keywords of `@gate.job`, for type checkers and editors. They are a job file's."""

from collections.abc import Callable, Mapping, Sequence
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


class JobOptions(RuleOptions, total=False):
    notify: Sequence[Webhook | Alert] | None
    renamed_from: str | None


class FunctionOptions(JobOptions, total=False):
    env: Mapping[str, str | Mapping[str, str | Sequence[str]]] | None


class StepOptions(FunctionOptions, total=False):
    """A step has a `job`, or else a target of its own and that job's options."""

    job: str
    after: str | Sequence[str]
    when: Literal["success", "failure", "always"]
    params: Mapping[str, object]
    inputs: str | Sequence[str]
    for_each: Sequence[object] | Mapping[str, str]
    python: str | Callable[..., object]
    command: str | Sequence[str]
    http: Mapping[str, object]
    device: bool
    cwd: str
    shell: str
    stdin: str
    user: str
