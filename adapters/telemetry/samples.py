"""The values that `metrics` collects and `prometheus` formats."""

from collections.abc import Callable
from typing import NamedTuple

BOUNDS = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10.0, float("inf"))


class Count(NamedTuple):
    route: str
    status: int
    code: str
    buckets: list[float]
    """How many requests took up to each of `BOUNDS` seconds, and longer than the one before."""
    seconds: float


class Gauge(NamedTuple):
    name: str
    meaning: str
    read: Callable[[], float]
