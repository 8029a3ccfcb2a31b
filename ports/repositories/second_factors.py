"""People's second factors. Whoever changes one holds the lock on its user."""

from typing import Protocol

from oncegate.domain.people.second_factors import SecondFactor
from oncegate.domain.secret import Secret


class SecondFactors(Protocol):
    def get(self, user_id: str, /) -> SecondFactor | None: ...
    def secret(self, user_id: str, /) -> Secret: ...

    def put(self, factor: SecondFactor, secret: Secret, /) -> None:
        """Store it in place of any that the user had."""

    def save(self, factor: SecondFactor, /) -> None: ...
    def remove(self, user_id: str, /) -> None: ...

    def reseal(self, limit: int, /) -> int:
        """Move up to *limit* secrets to the newest pepper, and say how many were moved."""
