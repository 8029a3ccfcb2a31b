"""Telling other processes which executions are due."""

from collections.abc import Sequence
from typing import Protocol


class Dispatcher(Protocol):
    """A broker with a queue for each lane. It carries only ids, and may lose or repeat them.

    Any failure is `Unavailable`.
    """

    def waiting(self, lane: str, /) -> int:
        """Count the lane's messages that no worker has taken yet."""

    def send(self, lane: str, execution_ids: Sequence[str], /) -> None: ...
    def close(self) -> None: ...
