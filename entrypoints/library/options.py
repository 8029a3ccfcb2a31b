"""The keywords of `@gate.job`, for type checkers and editors. They are a job file's."""

from collections.abc import Mapping, Sequence
from typing import NotRequired, TypedDict

from oncegate.domain.rules import RuleOptions


class Webhook(TypedDict):
    url: str
    secret_env: str
    on: NotRequired[Sequence[str]]


class Alert(TypedDict):
    to: str | Mapping[str, str]
    on: NotRequired[Sequence[str]]
    output: NotRequired[bool]


class JobOptions(RuleOptions, total=False):
    notify: Sequence[Webhook | Alert] | None
