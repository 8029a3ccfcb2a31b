"""The large applies that are being stored in batches."""

from collections.abc import Sequence
from typing import Protocol

from oncegate.domain.jobs.staged_applies import Rollout, RolloutContent

Sealed = tuple[str, bytes]


class Rollouts(Protocol):
    def all(self) -> Sequence[Rollout]: ...
    def seal(self, rollout: Rollout, content: RolloutContent, /) -> Sealed:
        """Encrypt the content for `add`. It is slow, so call it in a read."""

    def add(self, rollout: Rollout, sealed: Sealed, /) -> None: ...
    def lock(self, rollout_id: str, /) -> bool:
        """Lock the apply's record. Returns False if it has finished and the record is gone."""

    def content(self, rollout_id: str, /) -> RolloutContent | None: ...
    def remove(self, rollout_id: str, /) -> None: ...
