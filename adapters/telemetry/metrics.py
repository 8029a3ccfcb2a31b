"""What this process counts. Every request passes through here, so counting is a few additions."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable

from oncegate.adapters.telemetry.samples import BOUNDS, Count, Gauge
from oncegate.domain.runs.totals import Figures
from oncegate.ports.telemetry import Log


class ProcessMetrics:
    """Only the event loop counts, so there is no lock. No label is text that a caller chose."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._gauges: dict[str, Gauge] = {}
        self._rows: defaultdict[tuple[str | None, str, int, str], list[float]]
        self._rows = defaultdict(lambda: [0] * (len(BOUNDS) + 1))

    def count_request(
        self, tenant: str | None, route: str, status: int, code: str, seconds: float
    ) -> None:
        row = self._rows[tenant, route, status, code]
        row[bisect_left(BOUNDS, seconds)] += 1
        row[-1] += seconds

    def gauge(self, name: str, meaning: str, read: Callable[[], float]) -> None:
        self._gauges[name] = Gauge(name, meaning, read)

    def render(self, tenant: str, figures: Figures, *, operator: bool) -> tuple[bytes, str]:
        from oncegate.adapters.telemetry.prometheus import MEDIA_TYPE, OperatorView, Scrape

        view = None
        if operator:
            view = OperatorView(self._counts(None), list(self._gauges.values()), self._log.dropped)
        return Scrape(figures, self._counts(tenant), view).text(), MEDIA_TYPE

    def _counts(self, tenant: str | None) -> list[Count]:
        return [
            Count(route, status, code, row[:-1], row[-1])
            for (owner, route, status, code), row in self._rows.copy().items()
            if owner == tenant
        ]
