"""What a process tells its operator. Nothing here blocks its caller, except `Log.flush`."""

from collections.abc import Callable
from typing import Protocol

from oncegate.domain.runs.totals import Figures


class Log(Protocol):
    """Facts are ids, routes, result codes and durations, never text that a caller has sent."""

    @property
    def dropped(self) -> int:
        """How many lines were lost because nothing took them in time."""

    def info(self, event: str, **facts: object) -> None: ...

    def warning(self, event: str, **facts: object) -> None: ...

    def failure(self, event: str, error: BaseException, **facts: object) -> None:
        """Log the error's type and place. Its message may hold a secret, and is left out."""

    def use_stderr(self) -> None:
        """Write to stderr from now on, and not to the `oncegate` logger of a host application."""

    def flush(self) -> None:
        """Wait a moment for the lines so far to be written."""


class Metrics(Protocol):
    def count_request(
        self, tenant: str | None, route: str, status: int, code: str, seconds: float
    ) -> None:
        """*tenant* is None if no credential was accepted. Only the event loop may call this."""

    def gauge(self, name: str, meaning: str, read: Callable[[], float]) -> None:
        """Show a figure of this process as `oncegate_<name>`, replacing any of that name.

        *read* is called at each scrape, on another thread.
        """

    def render(self, tenant: str, figures: Figures, *, operator: bool) -> tuple[bytes, str]:
        """A tenant's metrics and their media type.

        The *operator*, who runs the process, also sees what belongs to no tenant.
        """
