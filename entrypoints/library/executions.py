"""`gate.executions`."""

from collections.abc import Iterator
from datetime import datetime

from oncegate.domain.durations import Duration, moment
from oncegate.domain.executions import Status
from oncegate.domain.output import Excerpt
from oncegate.domain.paging import Paging
from oncegate.domain.text import member
from oncegate.entrypoints.library.part import Part
from oncegate.entrypoints.views import ExecutionDetail, ExecutionRecord
from oncegate.entrypoints.waiting import Waiter
from oncegate.ports import topics
from oncegate.usecases import executions, triggers

Records = list[ExecutionRecord]


class Executions(Part):
    def list(
        self,
        *,
        job: str | int | None = None,
        status: str | None = None,
        since: datetime | Duration | None = None,
        limit: int = 50,
    ) -> Records:
        """Newest first. *since* is a time, or a duration for that long ago."""
        runtime, wanted = self._runtime(), member(status, Status, "status") if status else None
        start, paging = moment(since, runtime.now()), Paging(size=limit, count_limit=0)
        page = runtime.store.read(executions.page, runtime.local_caller, job, wanted, start, paging)
        return [ExecutionRecord.whole(execution) for execution in page.records]

    def show(self, execution_id: str) -> ExecutionDetail:
        runtime = self._runtime()
        detail = runtime.store.read(executions.detail, runtime.local_caller, execution_id)
        return ExecutionDetail.detailed(detail)

    def wait(self, execution_id: str, *, timeout: float | None = None) -> ExecutionDetail:
        """`show`, once the execution has ended or *timeout* seconds have passed."""
        with self._waiter(execution_id, timeout) as waiter:
            while not self._has_ended(execution_id) and waiter.wait():
                pass
        return self.show(execution_id)

    def output(self, execution_id: str) -> str:
        """What has been printed so far, as far as it is kept."""
        return self._excerpt(execution_id, 0).text

    def follow(self, execution_id: str) -> Iterator[str]:
        """The output from its start, as it comes, until the execution ends."""
        offset = 0
        with self._waiter(execution_id, output=True) as waiter:
            while True:
                excerpt = self._excerpt(execution_id, offset)
                offset = excerpt.offset
                if excerpt.text:
                    yield excerpt.text
                if excerpt.final:
                    return
                waiter.wait()

    def cancel(self, execution_id: str) -> ExecutionDetail:
        """End it if it waits, or ask its holder to stop it if it runs."""
        runtime = self._runtime()
        runtime.store.write(executions.cancel, runtime.local_caller, execution_id)
        return self.show(execution_id)

    def rerun(self, execution_id: str, *, key: str | None = None) -> ExecutionDetail:
        """Start a new execution of the job as it is now, with the same parameters."""
        runtime = self._runtime()
        started = runtime.start(triggers.rerun, execution_id, key)
        return self.show(started.execution.id)

    def _waiter(
        self, execution_id: str, seconds: float | None = None, *, output: bool = False
    ) -> Waiter:
        runtime = self._runtime()
        stored_id = runtime.store.read(executions.get, runtime.local_caller, execution_id).id
        wanted = [topics.execution(stored_id), *([topics.output(stored_id)] if output else [])]
        return Waiter(runtime.store, wanted, seconds)

    def _has_ended(self, execution_id: str) -> bool:
        runtime = self._runtime()
        return runtime.store.read(executions.get, runtime.local_caller, execution_id).status.final

    def _excerpt(self, execution_id: str, offset: int) -> Excerpt:
        runtime = self._runtime()
        return runtime.store.read(executions.excerpt, runtime.local_caller, execution_id, offset)
