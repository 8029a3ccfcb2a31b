"""Logs and metrics. No call here blocks, except `Log.flush`."""

from collections.abc import Callable
from typing import Protocol

from oncegate.domain.runs.totals import Figures


class Log(Protocol):
    """A structured log.

    *facts* may be ids, routes, codes and durations, but never a caller's text.
    """

    @property
    def dropped(self) -> int:
        """How many lines were dropped because the log's destination was too slow."""

    def info(self, event: str, **facts: object) -> None: ...

    def warning(self, event: str, **facts: object) -> None: ...

    def failure(self, event: str, error: BaseException, **facts: object) -> None:
        """Log the error's type and location, but not its message, which may hold a secret."""

    def use_stderr(self) -> None:
        """Write to stderr from now on, and not to the `oncegate` logger of a host application."""

    def flush(self) -> None:
        """Wait briefly for the queued lines to be written."""


class Metrics(Protocol):
    def count_request(
        self, tenant: str | None, route: str, status: int, code: str, seconds: float
    ) -> None:
        """Count a request, from the event loop only.

        *tenant* is None if it was not authenticated.
        """

    def gauge(self, name: str, meaning: str, read: Callable[[], float]) -> None:
        """Show a figure of this process as `oncegate_<name>`, replacing any of that name.

        *read* is called at each scrape, on another thread.
        """

    def render(self, tenant: str, figures: Figures, *, operator: bool) -> tuple[bytes, str]:
        """Return a tenant's metrics and their media type.

        With *operator*, include the process-wide metrics that belong to no tenant.
        """
