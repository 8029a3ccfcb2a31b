"""What is stored encrypted beside an execution. It is all deleted with that execution.

Reading raises `PepperMissing` if this process lacks the pepper, and `Damaged` if the value cannot
be decrypted or is not there.
"""

from collections.abc import Mapping
from typing import Protocol

from oncegate.domain.jobs.params import Value


class ExecutionSecrets(Protocol):
    def add_params(self, execution_id: str, values: Mapping[str, Value], /) -> None:
        """`Executions.save` erases them when it stores the execution's end."""

    def params(self, execution_id: str, /) -> Mapping[str, Value]: ...

    def add_fingerprint(self, execution_id: str, fingerprint: bytes, /) -> None:
        """`Executions.drop_receipt` erases it."""

    def fingerprint(self, execution_id: str, /) -> bytes: ...

    def add_result(self, execution_id: str, whole: str, /) -> None: ...
    def result(self, execution_id: str, /) -> str | None:
        """A step's result before masking, or None if masking did not change it."""

    def copy_result(self, source_id: str, execution_id: str, /) -> None:
        """Copy it, if there is one, without decrypting it."""

    def reseal(self, limit: int, /) -> int:
        """Move up to *limit* values to the newest pepper, and say how many were moved."""
