"""What the tools do. Each calls the use cases of the service door's other routes."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from oncegate.domain import errors
from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import ServicePrincipal
from oncegate.domain.jobs.jobs import Job
from oncegate.domain.lookups import without_nulls
from oncegate.domain.paging import Paging
from oncegate.domain.runs.idempotency import TriggerRequest, key_digest
from oncegate.entrypoints.http.core.context import RequestContext, validate
from oncegate.entrypoints.http.service.executions import await_end, view_of
from oncegate.entrypoints.http.service.mcp import schemas
from oncegate.entrypoints.http.service.mcp.schemas import Json
from oncegate.usecases.access import startable_jobs
from oncegate.usecases.jobs import jobs as jobs_of_token
from oncegate.usecases.runs import executions, shared_output, triggers
from oncegate.usecases.runs.executions import Report

PAGE_SIZE = 100
OUTPUT_TAIL = 16 * 1024
"""The bytes of output that an agent is shown. All of it goes into a model's context."""


@dataclass(frozen=True)
class Tools:
    """The tools of one request's token."""

    context: RequestContext
    caller: ServicePrincipal

    async def page(self, cursor: str | None) -> tuple[list[Json], str | None]:
        """Some tools, and the cursor of those that follow."""
        if cursor is not None and not (cursor.isdecimal() and len(cursor) < 10):
            raise errors.Invalid("The cursor is not one that this gate gave out.")
        paging = Paging(int(cursor or 1), PAGE_SIZE)
        jobs, more = await self.context.runtime.store.read_async(
            jobs_of_token.startable, self.caller, paging
        )
        own = schemas.execution_tools() if paging.number == 1 else []
        return [*map(schemas.job_tool, jobs), *own], str(paging.number + 1) if more else None

    async def call(self, name: str, arguments: Mapping[str, object]) -> Json:
        """Raises `JobNotFound` for a name that is not one of this token's tools."""
        arguments = without_nulls(arguments)  # Models send null for an argument they leave out.
        if name == schemas.WAIT:
            return await self._wait(validate(schemas.WaitArguments, arguments, strict=True))
        if name == schemas.CANCEL:
            return await self._cancel(validate(schemas.ExecutionArguments, arguments, strict=True))
        return await self._start(await self._job(name), arguments)

    async def _job(self, name: str) -> Job:
        """Find the tool's job. One outside the grant raises `JobNotFound`, as if unknown."""
        store = self.context.runtime.store
        with suppress(errors.JobAccessDenied):
            job = await store.peek(triggers.startable_job, self.caller, schemas.job_of(name))
            if schemas.tool_name(job) == name and not startable_jobs.needs_secret(job):
                return job
        raise errors.JobNotFound

    async def _start(self, job: Job, arguments: Mapping[str, object]) -> Json:
        if not isinstance(key := arguments.get(schemas.KEY_ARGUMENT), str) or not key:
            raise errors.InvalidKey(f"The argument {schemas.KEY_ARGUMENT!r} is required, as text.")
        request = TriggerRequest.of(job.id, schemas.params_of(job, arguments), key_digest(key))
        started = await self.context.runtime.start_async(triggers.trigger, self.caller, request)
        return self._shown(Report(started.execution)) | {"replayed": started.replayed}

    async def _wait(self, asked: schemas.WaitArguments) -> Json:
        store, caller = self.context.runtime.store, self.caller
        action = Action.FOLLOW_OWN_EXECUTIONS
        await store.peek(executions.require_own, caller, asked.execution_id)
        execution = await await_end(self.context, caller, action, asked.execution_id, asked.seconds)
        report = Report(execution)
        with suppress(errors.OutputNotShared):
            report = await store.read_async(shared_output.tail, caller, execution.id, OUTPUT_TAIL)
        return self._shown(report)

    async def _cancel(self, asked: schemas.ExecutionArguments) -> Json:
        write = self.context.runtime.store.write_async
        execution = await write(executions.cancel_own, self.caller, asked.execution_id)
        return self._shown(Report(execution))

    def _shown(self, report: Report) -> Json:
        self.context.ids |= {"job": report.execution.job_id, "execution": report.execution.id}
        return view_of(report).model_dump(mode="json")
