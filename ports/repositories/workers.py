"""The workers that share the database."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from oncegate.domain.workers.workers import WorkerRecord


class Workers(Protocol):
    def all(self) -> Sequence[WorkerRecord]:
        """By name, whether or not they are still alive."""

    def running(self, tenant: str, /) -> Mapping[str, int]:
        """How many of the tenant's executions each holder has."""

    def put(self, worker: WorkerRecord, /) -> None:
        """Add it, or replace the record of that name."""

    def remove(self, name: str, /) -> None: ...
