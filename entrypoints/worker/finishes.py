"""Storing the finishes that a check-in had to leave, because their tenant's lock was taken."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from functools import partial

from oncegate.entrypoints.worker.attempt import Attempt
from oncegate.entrypoints.worker.threads import JobThreads
from oncegate.usecases.workers.attempts import AttemptUpdate, CheckInResult

Updates = dict[Attempt, AttemptUpdate]


class WaitingFinishes:
    """One thread for each such tenant waits for the lock, so that the executor never does.

    Trying again at each check-in would not do, since a tenant's lock may never be free just then.
    Only the executor's thread calls this.
    """

    def __init__(
        self, report: Callable[[Sequence[AttemptUpdate]], CheckInResult], done: Callable[[], None]
    ) -> None:
        self._report, self._done, self._threads = report, done, JobThreads()
        self._under_way: dict[str, tuple[Updates, Future[CheckInResult]]] = {}

    def __contains__(self, attempt: Attempt) -> bool:
        under_way = self._under_way.get(attempt.execution.tenant)
        return under_way is not None and attempt in under_way[0]

    def add(self, tenant: str, updates: Updates) -> None:
        """Take the tenant's finishes among *updates*, unless earlier ones are still waiting."""
        own = {
            attempt: update
            for attempt, update in updates.items()
            if update.outcome is not None and update.execution.tenant == tenant
        }
        if own and tenant not in self._under_way:
            self._threads.reserve()
            self._under_way[tenant] = own, (answer := Future[CheckInResult]())
            self._threads.submit(partial(self._store, [*own.values()], answer))

    def collect(self) -> Iterator[tuple[Updates, Future[CheckInResult]]]:
        """Hand back those that have been stored, or have failed."""
        for tenant, (_, answer) in list(self._under_way.items()):
            if answer.done():
                yield self._under_way.pop(tenant)

    def close(self) -> None:
        self._threads.close()

    def _store(self, updates: Sequence[AttemptUpdate], answer: Future[CheckInResult]) -> None:
        try:
            answer.set_result(self._report(updates))
        except Exception as error:
            answer.set_exception(error)
        self._done()
