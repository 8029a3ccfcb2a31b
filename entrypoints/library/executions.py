"""`gate.executions`."""

import os
from collections.abc import AsyncGenerator, Iterator, Mapping, Sequence
from contextlib import aclosing
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, BinaryIO

from oncegate.domain import filters
from oncegate.domain.access.authorization import Action
from oncegate.domain.durations import Duration
from oncegate.domain.errors import Conflict, Invalid
from oncegate.domain.jobs.approvals import Verdict
from oncegate.domain.messages import message
from oncegate.domain.paging import Page, Paging, position
from oncegate.domain.runs.executions import Execution
from oncegate.domain.runs.output import Excerpt
from oncegate.entrypoints import saving
from oncegate.entrypoints.library.inputs import (
    LIMIT,
    DespitePause,
    JobName,
    Key,
)
from oncegate.entrypoints.library.operations import (
    Awaiting,
    Blocking,
    Get,
    Input,
    Listing,
    Local,
    M,
    Part,
    Post,
)
from oncegate.entrypoints.views import Evidence, ExecutionDetail, ExecutionRecord
from oncegate.entrypoints.views.executions import ApprovalRequest, ExecutionPage, Matches
from oncegate.entrypoints.views.items import Item
from oncegate.entrypoints.views.queueing import Counted
from oncegate.entrypoints.waiting import Waiter
from oncegate.ports import topics
from oncegate.usecases.runs import (
    approvals,
    evidence,
    executions,
    item_pages,
    search,
    triggers,
    waiting_runs,
)

SEARCH_STAGES = 10

Id = Annotated[str, Input("An execution's id, whole or as the console shows it.", "ID")]
Comment = Annotated[str | None, Input("Kept in its history and the audit log.", "TEXT")]
COUNTS: dict[str, Any] = {"answer": Counted, "command": False}
DECIDES: dict[str, Any] = {"body": "DecisionBody", "refuses": (Conflict,)}


class ExecutionOperations(Part[M]):
    @Listing(
        "/executions",
        Action.READ_EXECUTIONS,
        "list_executions",
        filters.Executions,
        answer=ExecutionPage,
    )
    async def list(
        self,
        *,
        name: str | None = None,
        job: str | int | None = None,
        status: str | None = None,
        cause: str | None = None,
        since: datetime | Duration | None = None,
        until: datetime | Duration | None = None,
        sort: str | None = None,
        limit: Annotated[int, LIMIT] = 50,
    ) -> Page[ExecutionRecord]:
        """List executions, newest first."""
        found = await self._transport.page(executions.page, filters.Executions, locals())
        return found.map(ExecutionRecord.whole)

    @Local(command=False)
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
        """List those whose output holds `text`. To go on, pass the result's `next` as `after`."""
        where = filters.Executions.read({**locals(), "grep": text}, self._runtime.now())
        if where.grep is None:
            raise Invalid(message("search_text_empty", "The text to search for is empty."))

        def stage(paging: Paging) -> Page[Execution]:
            return self._read(executions.page, paging, where)

        return Matches.of(search.gather(stage, limit, position(after), SEARCH_STAGES))

    @Get("/executions/{id}", Action.READ_EXECUTIONS, "show_detail")
    async def show(self, execution_id: Id) -> ExecutionDetail:
        """Show an execution with its parameters, output, history and evidence."""
        return await self._detail(execution_id)

    @Listing(
        "/executions/{id}/items",
        Action.READ_EXECUTIONS,
        "list_items",
        filters.Items,
        refuses=(Conflict,),
    )
    async def items(
        self,
        execution_id: Id,
        *,
        value: str | None = None,
        status: str | None = None,
        sort: str | None = None,
        limit: Annotated[int, LIMIT] = 50,
    ) -> Page[Item]:
        """List the items of a fan-out, in the order of its list."""
        found = await self._transport.page(item_pages.page, filters.Items, locals(), execution_id)
        return found.map(Item.of)

    @Local()
    def output(self, execution_id: Id) -> str:
        """Show what an execution has printed so far, as far as it is kept."""
        return self._read(executions.excerpt, execution_id).text

    @Local(command=False)
    def output_bytes(self, execution_id: str) -> bytes:
        """`output`, exactly as it was printed, which need not be UTF-8."""
        return self._read(executions.excerpt, execution_id).data

    @Listing("/executions/{id}/files", Action.READ_EVIDENCE, "list_files")
    async def files(self, execution_id: Id) -> Page[Evidence]:
        """List the files that an execution's attempts left, and those that devices attached."""
        found = await self._transport.read(evidence.of_execution, execution_id)
        return self._transport.cut(found).map(Evidence.copy_of)

    @Local(command=False)
    def download_files(self, execution_id: str, folder: str | os.PathLike[str]) -> Sequence[Path]:
        """Save `files` in *folder*, an earlier attempt's in `attempt-N`. Returns their paths."""

        def fetch(file: Evidence, copy: BinaryIO) -> None:
            copy.writelines(evidence.chunks(self._runtime.blobs, file.sha256))

        found = self._read(evidence.of_execution, execution_id)
        return saving.save([Evidence.copy_of(each) for each in found], folder, fetch)

    @Post("/executions/{id}/cancel", Action.CANCEL_EXECUTIONS, "cancel_execution")
    async def cancel(self, execution_id: Id) -> ExecutionDetail:
        """End an execution that waits, or stop one that runs."""
        await self._transport.write(executions.cancel, execution_id)
        return await self._detail(execution_id)

    @Post("/jobs/{job}/cancel-waiting", Action.CANCEL_EXECUTIONS, "cancel_waiting", **COUNTS)
    async def cancel_waiting(self, job: JobName) -> int:
        """Cancel all of a job's executions that wait, and return how many. What runs goes on."""
        return await self._transport.in_batches(waiting_runs.cancel, job)

    @Get("/jobs/{job}/waiting", Action.READ_EXECUTIONS, "count_waiting", **COUNTS)
    async def count_waiting(self, job: JobName) -> int:
        """Count a job's executions that wait."""
        return await self._transport.read(waiting_runs.count, job)

    @Listing("/approvals", Action.DECIDE_APPROVALS, "list_approval_requests")
    async def pending(self, *, limit: Annotated[int, LIMIT] = 50) -> Page[ApprovalRequest]:
        """List the executions that you may approve, oldest first, and at most 100 of each job."""
        found = await self._transport.read(approvals.pending, self._transport.paging(limit))
        return found.map(ApprovalRequest.requested)

    @Post("/executions/{id}/approve", Action.DECIDE_APPROVALS, "approve_execution", **DECIDES)
    async def approve(self, execution_id: Id, *, comment: Comment = None) -> ExecutionDetail:
        """Let an execution run that waits for approval.

        No person may approve their own request. On the gate's own machine, this overrides the job's
        approvers, and the audit log says so.
        """
        await self._transport.write(approvals.decide, execution_id, Verdict.APPROVE, comment)
        return await self._detail(execution_id)

    @Post("/executions/{id}/deny", Action.DECIDE_APPROVALS, "deny_execution", **DECIDES)
    async def deny(self, execution_id: Id, *, comment: Comment = None) -> ExecutionDetail:
        """End an execution that waits for approval, as CANCELLED."""
        await self._transport.write(approvals.decide, execution_id, Verdict.DENY, comment)
        return await self._detail(execution_id)

    @Post(
        "/executions/{id}/rerun",
        Action.START_JOBS,
        "rerun_execution",
        body="RerunBody",
        in_query=("failed", "despite_pause"),
        status=202,
    )
    async def rerun(
        self,
        execution_id: Id,
        *,
        key: Key = None,
        failed: Annotated[bool, Input("Keep a workflow's steps that succeeded.")] = False,
        params: Annotated[Mapping[str, object] | None, Input("The secret parameters.")] = None,
        despite_pause: DespitePause = False,
    ) -> ExecutionDetail:
        """Start the job as it is now, with the parameters of an earlier execution.

        Secret parameters are not kept, so they must be given again.
        """
        started = await self._transport.start(
            triggers.rerun, execution_id, key, failed, params, despite_pause
        )
        return await self._detail(started.execution.id)

    async def _detail(self, execution_id: str) -> ExecutionDetail:
        return ExecutionDetail.detailed(await self._transport.read(executions.detail, execution_id))

    @Local()
    def _waiter(
        self, execution_id: str, timeout: float | None = None, *, output: bool = False
    ) -> Waiter:
        stored_id: str = self._read(executions.get, execution_id).id
        wanted = [topics.execution(stored_id), *([topics.output(stored_id)] if output else [])]
        return Waiter(self._runtime.store, wanted, timeout)

    @Local()
    def _has_ended(self, execution_id: str) -> bool:
        return self._read(executions.get, execution_id).status.final

    @Local()
    def _excerpt(self, execution_id: str, offset: int) -> Excerpt:
        return self._read(executions.excerpt, execution_id, offset)


class Executions(ExecutionOperations[Blocking]):
    def wait(self, execution_id: str, *, timeout: float | None = None) -> ExecutionDetail:
        """`show`, once the execution has ended or *timeout* seconds have passed."""
        with self._waiter(execution_id, timeout) as waiter:
            while not self._has_ended(execution_id) and waiter.wait():
                pass
        return self.show(execution_id)

    def follow(self, execution_id: str) -> Iterator[str]:
        """The output from its start, as it comes, until the execution ends."""
        yield from (excerpt.text for excerpt in self._excerpts(execution_id) if excerpt.text)

    def follow_bytes(self, execution_id: str) -> Iterator[bytes]:
        """`follow`, exactly as it was printed."""
        yield from (excerpt.data for excerpt in self._excerpts(execution_id) if excerpt.data)

    def _excerpts(self, execution_id: str) -> Iterator[Excerpt]:
        with self._waiter(execution_id, output=True) as waiter:
            yield (excerpt := self._excerpt(execution_id, 0))
            while not excerpt.final:
                waiter.wait()
                yield (excerpt := self._excerpt(execution_id, excerpt.offset))


class AsyncExecutions(ExecutionOperations[Awaiting]):
    """`wait` and `follow` hold a thread only while they read, so any number can be waiting."""

    async def wait(self, execution_id: str, *, timeout: float | None = None) -> ExecutionDetail:
        """`show`, once the execution has ended or *timeout* seconds have passed."""
        with await self._waiter(execution_id, timeout) as waiter:
            while not await self._has_ended(execution_id) and await waiter.wait_async():
                pass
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
        with await self._waiter(execution_id, output=True) as waiter:
            yield (excerpt := await self._excerpt(execution_id, 0))
            while not excerpt.final:
                await waiter.wait_async()
                yield (excerpt := await self._excerpt(execution_id, excerpt.offset))
