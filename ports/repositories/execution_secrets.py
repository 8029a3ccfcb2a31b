"""An execution's encrypted values, which are deleted with the execution at the latest.

Reading raises `PepperMissing` if this process lacks the pepper, and `Damaged` if the value is
missing or cannot be decrypted.
"""

from collections.abc import Mapping
from typing import Protocol

from oncegate.domain.jobs.params import Value


class ExecutionSecrets(Protocol):
    def add_params(self, execution_id: str, values: Mapping[str, Value], /) -> None:
        """Store the secret parameters. `Executions.save` erases them when the execution ends."""

    def params(self, execution_id: str, /) -> Mapping[str, Value]: ...

    def add_fingerprint(self, execution_id: str, fingerprint: bytes, /) -> None:
        """Store a receipt's fingerprint. `Executions.drop_receipt` erases it."""

    def fingerprint(self, execution_id: str, /) -> bytes: ...

    def add_result(self, execution_id: str, whole: str, /) -> None: ...
    def result(self, execution_id: str, /) -> str | None:
        """A step's result before masking, or None if masking did not change it."""

    def copy_result(self, source_id: str, execution_id: str, /) -> None:
        """Copy the unmasked result of *source_id*, if it has one, without decrypting it."""

    def reseal(self, limit: int, /) -> int:
        """Re-encrypt up to *limit* values with the newest pepper, and return their count."""
