"""The workers that share the database."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from oncegate.domain.workers.workers import WorkerRecord


class Workers(Protocol):
    def all(self) -> Sequence[WorkerRecord]:
        """Return all workers, alive or not, ordered by name."""

    def running(self, tenant: str, /) -> Mapping[str, int]:
        """How many of the tenant's executions each holder has."""

    def put(self, worker: WorkerRecord, /) -> None:
        """Insert the worker's record, or replace the one with the same name."""

    def remove(self, name: str, /) -> None: ...
