"""People's second factors. Lock the user before changing theirs."""

from typing import Protocol

from oncegate.domain.people.second_factors import SecondFactor
from oncegate.domain.secret import Secret


class SecondFactors(Protocol):
    def get(self, user_id: str, /) -> SecondFactor | None: ...
    def secret(self, user_id: str, /) -> Secret: ...

    def put(self, factor: SecondFactor, secret: Secret, /) -> None:
        """Store the factor and its secret, replacing any that the user had."""

    def save(self, factor: SecondFactor, /) -> None: ...
    def remove(self, user_id: str, /) -> None: ...

    def reseal(self, limit: int, /) -> int:
        """Re-encrypt up to *limit* secrets with the newest pepper, and return their count."""
