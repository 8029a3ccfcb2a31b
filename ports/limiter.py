"""Rate limiting."""

from typing import Protocol

from oncegate.domain.values import Frozen


class Quota(Frozen):
    """At most *limit* hits on *key* in a window of *seconds*, which starts at the first hit."""

    key: str
    limit: int
    seconds: int


class Limiter(Protocol):
    """A rate limiter.

    It raises `RateLimited` past a quota, and `Unavailable` if its storage fails.
    """

    def hit(self, quota: Quota, /) -> None: ...
    async def hit_async(self, quota: Quota, /) -> None: ...
    def clear(self, quota: Quota, /) -> None: ...

    def check(self) -> None:
        """Raise `Misconfigured` if the limiter cannot work as configured. Called at start-up."""
