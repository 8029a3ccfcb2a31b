"""The requests that this process has answered. Every request comes here, so it is kept plain."""

from bisect import bisect_left
from collections import defaultdict
from typing import NamedTuple

BOUNDS = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10.0, float("inf"))


class Count(NamedTuple):
    route: str
    status: int
    code: str
    buckets: list[float]
    """How many requests took up to each of `BOUNDS` seconds, and longer than the one before."""
    seconds: float


class RequestMetrics:
    """It takes no lock: only the event loop counts. Keys are never text that a caller chose."""

    def __init__(self) -> None:
        self._rows: defaultdict[tuple[str | None, str, int, str], list[float]]
        self._rows = defaultdict(lambda: [0] * (len(BOUNDS) + 1))

    def add(self, tenant: str | None, route: str, status: int, code: str, seconds: float) -> None:
        row = self._rows[tenant, route, status, code]
        row[bisect_left(BOUNDS, seconds)] += 1
        row[-1] += seconds

    def of(self, tenant: str | None) -> list[Count]:
        """None stands for the requests that no credential tied to a tenant."""
        return [
            Count(route, status, code, row[:-1], row[-1])
            for (owner, route, status, code), row in self._rows.copy().items()
            if owner == tenant
        ]
