"""Executions, for admins."""

from typing import Any

from pydantic import Field
from starlette.responses import Response

from oncegate.domain import filters
from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import AdminPrincipal
from oncegate.domain.paging import position
from oncegate.domain.runs.idempotency import TriggerRequest, optional_key
from oncegate.domain.values import replace
from oncegate.entrypoints.http.admin.door import API, api
from oncegate.entrypoints.http.admin.filtering import filter_of, query_of
from oncegate.entrypoints.http.core.answers import answer
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.inputs import (
    Body,
    PageQuery,
    Query,
    TriggerBody,
    idempotency_key,
)
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.entrypoints.http.excerpts import OutputQuery, next_excerpt
from oncegate.entrypoints.views import ExecutionDetail
from oncegate.entrypoints.views.doors import Output
from oncegate.entrypoints.views.search import ExecutionPage
from oncegate.usecases.runs import executions, triggers

EXECUTIONS = API + "/executions"
STARTS = {"key": "optional", "answers": {202: ExecutionDetail, 200: ExecutionDetail}}

routes = Routes()


class StageQuery(PageQuery):
    after: str | None = None
    """The `next` of the answer that this one continues."""


ExecutionsQuery = query_of(filters.Executions, StageQuery)


class RerunBody(Body):
    params: dict[str, Any] = Field(default_factory=dict)
    """The secret parameters, which are not kept."""


class RerunQuery(Query):
    failed: bool = False
    """Whether a workflow keeps the results of the steps that succeeded."""


@routes.post(API + "/jobs/{job}/executions", api(Action.START_JOBS), body=TriggerBody, **STARTS)
async def start_job(context: RequestContext, caller: AdminPrincipal) -> Response:
    """Start a job. A key that this admin has used before answers 200 with what it started."""
    runtime, key = context.runtime, optional_key(idempotency_key(context))
    body = await context.json(TriggerBody)
    request = TriggerRequest.of(context.path("job"), body.params, key, later=body.later)
    triggered = await runtime.start_async(triggers.trigger, caller, request)
    return await _started(context, caller, triggered)


@routes.get(
    EXECUTIONS,
    api(Action.READ_EXECUTIONS),
    query=ExecutionsQuery,
    answers={200: ExecutionPage},
)
async def list_executions(context: RequestContext, caller: AdminPrincipal) -> Response:
    """List executions, newest first."""
    query = context.query(ExecutionsQuery)
    where = filter_of(context, filters.Executions, query)
    paging = replace(query.paging, after=position(query.after))
    page = await context.runtime.store.read_async(executions.page, caller, paging, where)
    return answer(ExecutionPage.found(page))


@routes.get(EXECUTIONS + "/{id}", api(Action.READ_EXECUTIONS), answers={200: ExecutionDetail})
async def show_detail(context: RequestContext, caller: AdminPrincipal) -> Response:
    """Show an execution with its parameters, output, history and evidence."""
    return answer(await _detail(context, caller, context.path("id")))


@routes.get(
    EXECUTIONS + "/{id}/output",
    api(Action.READ_EXECUTIONS),
    query=OutputQuery,
    answers={200: Output},
)
async def show_output(context: RequestContext, caller: AdminPrincipal) -> Response:
    """Read the output from `offset` on. With `wait`, hold the answer until there is some."""
    return await next_excerpt(context, caller, executions.excerpt)


@routes.post(
    EXECUTIONS + "/{id}/cancel", api(Action.CANCEL_EXECUTIONS), answers={200: ExecutionDetail}
)
async def cancel_execution(context: RequestContext, caller: AdminPrincipal) -> Response:
    """End an execution that waits, or ask the holder of one that runs to stop it."""
    execution = await context.runtime.store.write_async(
        executions.cancel, caller, context.path("id")
    )
    return answer(await _detail(context, caller, execution.id))


@routes.post(
    EXECUTIONS + "/{id}/rerun", api(Action.START_JOBS), query=RerunQuery, body=RerunBody, **STARTS
)
async def rerun_execution(context: RequestContext, caller: AdminPrincipal) -> Response:
    """Start the job as it is now, with the parameters of an earlier execution."""
    runtime, key = context.runtime, idempotency_key(context)
    failed, body = context.query(RerunQuery).failed, await context.json(RerunBody)
    again = await runtime.start_async(
        triggers.rerun, caller, context.path("id"), key, failed, body.params
    )
    return await _started(context, caller, again)


async def _started(
    context: RequestContext, caller: AdminPrincipal, triggered: triggers.Triggered
) -> Response:
    detail = await _detail(context, caller, triggered.execution.id)
    headers = {"Location": f"{context.root}{EXECUTIONS}/{detail.id}"}
    if triggered.replayed:
        return answer(detail, 200, headers | {"Idempotent-Replayed": "true"})
    return answer(detail, 202, headers)


async def _detail(
    context: RequestContext, caller: AdminPrincipal, execution_id: str
) -> ExecutionDetail:
    detail = await context.runtime.store.read_async(executions.detail, caller, execution_id)
    context.ids |= {"job": detail.execution.job_id, "execution": detail.execution.id}
    return ExecutionDetail.detailed(detail)
