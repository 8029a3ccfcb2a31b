"""Who is told about a job's executions."""

from dataclasses import dataclass
from enum import StrEnum

from oncegate.domain.secret import Secret
from oncegate.domain.targets import origin


class Ending(StrEnum):
    """The kinds of end that a webhook can ask to hear of."""

    SUCCESS = "success"
    FAILURE = "failure"
    CANCELLED = "cancelled"
    SKIPPED = "skipped"


@dataclass(frozen=True, slots=True)
class Webhook:
    url: Secret
    secret_env: str
    on: frozenset[Ending] = frozenset({Ending.SUCCESS, Ending.FAILURE, Ending.CANCELLED})

    def __post_init__(self) -> None:
        origin(self.url)
