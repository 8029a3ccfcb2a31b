"""Counting requests."""

from typing import Protocol

from oncegate.domain.values import Frozen


class Quota(Frozen):
    """At most *limit* hits on *key*, in a window of *seconds* that opens with the first."""

    key: str
    limit: int
    seconds: int


class Limiter(Protocol):
    """Raises `RateLimited` past a quota, and `Unavailable` when it cannot count."""

    def hit(self, quota: Quota, /) -> None: ...
    async def hit_async(self, quota: Quota, /) -> None: ...
    def clear(self, quota: Quota, /) -> None: ...

    def check(self) -> None:
        """At start-up, raise `Misconfigured` if it could never count."""
