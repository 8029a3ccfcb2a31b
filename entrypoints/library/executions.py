"""`gate.executions`."""

import asyncio
from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import aclosing
from datetime import datetime
from functools import partial

from oncegate.domain import filters
from oncegate.domain.durations import Duration
from oncegate.domain.errors import Invalid
from oncegate.domain.jobs.approvals import Verdict
from oncegate.domain.messages import message
from oncegate.domain.paging import Paging, position
from oncegate.domain.runs.output import Excerpt
from oncegate.entrypoints.arguments import explains_bad_arguments
from oncegate.entrypoints.library.part import Part
from oncegate.entrypoints.library.twins import Async, Twin
from oncegate.entrypoints.views import ExecutionDetail, ExecutionRecord
from oncegate.entrypoints.views.approvals import ApprovalRequest
from oncegate.entrypoints.views.search import Matches
from oncegate.entrypoints.waiting import Waiter
from oncegate.ports import topics
from oncegate.usecases.runs import approvals, executions, search, triggers, waiting_runs

SEARCH_STAGES = 10

Records = list[ExecutionRecord]
Requests = list[ApprovalRequest]


class Executions(Part):
    def list(
        self,
        *,
        name: str | None = None,
        job: str | int | None = None,
        status: str | None = None,
        cause: str | None = None,
        since: datetime | Duration | None = None,
        until: datetime | Duration | None = None,
        sort: str | None = None,
        limit: int = 50,
    ) -> Records:
        """Newest first. *since* and *until* are times, or durations for that long ago."""
        pages = self._pages(executions.page, self._filter(filters.Executions, locals()))
        return [ExecutionRecord.whole(each) for each in search.gather(pages, limit).records]

    def search(
        self,
        text: str,
        *,
        name: str | None = None,
        job: str | int | None = None,
        status: str | None = None,
        cause: str | None = None,
        since: datetime | Duration | None = None,
        until: datetime | Duration | None = None,
        sort: str | None = None,
        limit: int = 50,
        after: str | None = None,
    ) -> Matches:
        """`list`, of those whose output holds *text*. To go on, pass its `next` as *after*."""
        where = self._filter(filters.Executions, {**locals(), "grep": text})
        if where.grep is None:
            raise Invalid(message("search_text_empty", "The text to search for is empty."))
        pages = self._pages(executions.page, where)
        return Matches.of(search.gather(pages, limit, position(after), SEARCH_STAGES))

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

    def output_bytes(self, execution_id: str) -> bytes:
        """`output`, exactly as it was printed, which need not be UTF-8."""
        return self._excerpt(execution_id, 0).data

    def follow(self, execution_id: str) -> Iterator[str]:
        """The output from its start, as it comes, until the execution ends."""
        yield from (excerpt.text for excerpt in self._excerpts(execution_id) if excerpt.text)

    def follow_bytes(self, execution_id: str) -> Iterator[bytes]:
        """`follow`, exactly as it was printed."""
        yield from (excerpt.data for excerpt in self._excerpts(execution_id) if excerpt.data)

    def cancel(self, execution_id: str) -> ExecutionDetail:
        """End it if it waits, or ask its holder to stop it if it runs."""
        runtime = self._runtime()
        runtime.store.write(executions.cancel, runtime.local_caller, execution_id)
        return self.show(execution_id)

    def cancel_waiting(self, job: str | int) -> int:
        """Cancel all of a job's executions that wait, and return how many. What runs goes on."""
        runtime = self._runtime()
        return waiting_runs.cancel(runtime.store, runtime.local_caller, job)

    def count_waiting(self, job: str | int) -> int:
        runtime = self._runtime()
        return runtime.store.read(waiting_runs.count, runtime.local_caller, job)

    def pending(self, *, limit: int = 50) -> Requests:
        """The executions that wait for approval, oldest first, and at most 100 of each job."""
        runtime = self._runtime()
        page = runtime.store.read(approvals.pending, runtime.local_caller, Paging(size=limit))
        return [ApprovalRequest.requested(request) for request in page.records]

    def approve(self, execution_id: str, *, comment: str | None = None) -> ExecutionDetail:
        """Let it run, whoever its approvers are. The audit log records this as an override."""
        return self._decide(execution_id, Verdict.APPROVE, comment)

    def deny(self, execution_id: str, *, comment: str | None = None) -> ExecutionDetail:
        """End an execution that waits for approval, as CANCELLED."""
        return self._decide(execution_id, Verdict.DENY, comment)

    def rerun(
        self,
        execution_id: str,
        *,
        key: str | None = None,
        failed: bool = False,
        params: Mapping[str, object] | None = None,
    ) -> ExecutionDetail:
        """Start a new execution of the job as it is now, with the same parameters.

        With *failed*, a workflow keeps the results of the steps that succeeded. Secret
        parameters are not kept, so give those again in *params*.
        """
        runtime = self._runtime()
        started = runtime.start(triggers.rerun, execution_id, key, failed, params)
        return self.show(started.execution.id)

    def _excerpts(self, execution_id: str) -> Iterator[Excerpt]:
        with self._waiter(execution_id, output=True) as waiter:
            yield (excerpt := self._excerpt(execution_id, 0))
            while not excerpt.final:
                waiter.wait()
                yield (excerpt := self._excerpt(execution_id, excerpt.offset))

    def _decide(self, execution_id: str, verdict: Verdict, comment: str | None) -> ExecutionDetail:
        runtime = self._runtime()
        runtime.store.write(approvals.decide, runtime.local_caller, execution_id, verdict, comment)
        return self.show(execution_id)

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


@explains_bad_arguments
class AsyncExecutions(Async[Executions]):
    """`wait` and `follow` hold a thread only for each look, so any number can be waiting."""

    list = Twin(Executions.list)
    search = Twin(Executions.search)
    show = Twin(Executions.show)
    output = Twin(Executions.output)
    output_bytes = Twin(Executions.output_bytes)
    cancel = Twin(Executions.cancel)
    cancel_waiting = Twin(Executions.cancel_waiting)
    count_waiting = Twin(Executions.count_waiting)
    pending = Twin(Executions.pending)
    approve = Twin(Executions.approve)
    deny = Twin(Executions.deny)
    rerun = Twin(Executions.rerun)

    async def wait(self, execution_id: str, *, timeout: float | None = None) -> ExecutionDetail:
        """`show`, once the execution has ended or *timeout* seconds have passed."""
        blocking = self._blocking
        with await asyncio.to_thread(blocking._waiter, execution_id, timeout) as waiter:
            while not await asyncio.to_thread(blocking._has_ended, execution_id):
                if not await waiter.wait_async():
                    break
        return await self.show(execution_id)

    async def follow(self, execution_id: str) -> AsyncGenerator[str, None]:
        """The output from its start, as it comes, until the execution ends."""
        async with aclosing(self._excerpts(execution_id)) as excerpts:
            async for excerpt in excerpts:
                if excerpt.text:
                    yield excerpt.text

    async def follow_bytes(self, execution_id: str) -> AsyncGenerator[bytes, None]:
        """`follow`, exactly as it was printed."""
        async with aclosing(self._excerpts(execution_id)) as excerpts:
            async for excerpt in excerpts:
                if excerpt.data:
                    yield excerpt.data

    async def _excerpts(self, execution_id: str) -> AsyncGenerator[Excerpt, None]:
        read = partial(self._blocking._excerpt, execution_id)
        with await asyncio.to_thread(self._blocking._waiter, execution_id, output=True) as waiter:
            yield (excerpt := await asyncio.to_thread(read, 0))
            while not excerpt.final:
                await waiter.wait_async()
                yield (excerpt := await asyncio.to_thread(read, excerpt.offset))
