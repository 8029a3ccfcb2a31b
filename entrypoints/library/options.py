"""The keywords of `@gate.job`, for type checkers and editors. They are a job file's."""

from collections.abc import Sequence
from typing import NotRequired, TypedDict

from oncegate.domain.rules import RuleOptions


class Notify(TypedDict):
    url: str
    secret_env: str
    on: NotRequired[Sequence[str]]


class JobOptions(RuleOptions, total=False):
    notify: Sequence[Notify] | None
