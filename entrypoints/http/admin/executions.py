"""Executions, for admins."""

from pydantic import Field
from starlette.responses import Response

from oncegate.domain.durations import moment
from oncegate.domain.executions import Status
from oncegate.domain.idempotency import Order, optional_key
from oncegate.domain.principals import AdminPrincipal
from oncegate.domain.text import member
from oncegate.entrypoints.http.admin_door import API, api
from oncegate.entrypoints.http.answers import answer
from oncegate.entrypoints.http.call import Call
from oncegate.entrypoints.http.holding import hold
from oncegate.entrypoints.http.inputs import PageQuery, TriggerBody, WaitQuery, idempotency_key
from oncegate.entrypoints.http.routes import Routes
from oncegate.entrypoints.views import ExecutionDetail, ExecutionRecord, Page
from oncegate.entrypoints.views.doors import Output
from oncegate.usecases import executions, triggers

EXECUTIONS = API + "/executions"
STARTS = {"key": "optional", "answers": {202: ExecutionDetail, 200: ExecutionDetail}}

routes = Routes()


class ExecutionQuery(PageQuery):
    job: str | None = None
    """A name or an id."""
    status: str | None = None
    since: str | None = None
    """A time, or a duration such as `8h` for that long ago."""


class OutputQuery(WaitQuery):
    offset: int = Field(0, ge=0)
    """As the last answer gave it."""


@routes.post(API + "/jobs/{job}/executions", api(), body=TriggerBody, **STARTS)
async def start_job(call: Call, caller: AdminPrincipal) -> Response:
    """Start a job. A key that this admin has used before answers 200 with what it started."""
    core, key = call.core, optional_key(idempotency_key(call))
    order = Order.of(call.path("job"), (await call.json(TriggerBody)).params, key)
    triggered = await core.store.write_async(triggers.run, caller, core.policy, order)
    return await _started(call, caller, triggered)


@routes.get(EXECUTIONS, api(), query=ExecutionQuery, answers={200: Page[ExecutionRecord]})
async def list_executions(call: Call, caller: AdminPrincipal) -> Response:
    """List executions, newest first."""
    query = call.query(ExecutionQuery)
    status = member(query.status, Status, "status") if query.status else None
    since = moment(query.since, call.core.now())
    page = await call.core.store.read_async(
        executions.page, caller, query.job, status, since, query.paging
    )
    return answer(Page[ExecutionRecord].of(page.map(ExecutionRecord.whole)))


@routes.get(EXECUTIONS + "/{id}", api(), answers={200: ExecutionDetail})
async def show_detail(call: Call, caller: AdminPrincipal) -> Response:
    """Show an execution with its parameters, output, history and evidence."""
    return answer(await _detail(call, caller, call.path("id")))


@routes.get(EXECUTIONS + "/{id}/output", api(), query=OutputQuery, answers={200: Output})
async def show_output(call: Call, caller: AdminPrincipal) -> Response:
    """Read the output from `offset` on. With `wait`, hold the answer until there is some."""
    store, query = call.core.store, call.query(OutputQuery)
    excerpt = await hold(
        call,
        query.wait,
        lambda: store.read_async(executions.excerpt, caller, call.path("id"), query.offset),
        lambda excerpt: excerpt.final or bool(excerpt.text),
    )
    return answer(Output.copy_of(excerpt))


@routes.post(EXECUTIONS + "/{id}/cancel", api(), answers={200: ExecutionDetail})
async def cancel_execution(call: Call, caller: AdminPrincipal) -> Response:
    """End an execution that waits, or ask the holder of one that runs to stop it."""
    execution = await call.core.store.write_async(executions.cancel, caller, call.path("id"))
    return answer(await _detail(call, caller, execution.id))


@routes.post(EXECUTIONS + "/{id}/rerun", api(), **STARTS)
async def rerun_execution(call: Call, caller: AdminPrincipal) -> Response:
    """Start the job as it is now, with the parameters of an earlier execution."""
    core, key = call.core, idempotency_key(call)
    again = await core.store.write_async(triggers.rerun, caller, core.policy, call.path("id"), key)
    return await _started(call, caller, again)


async def _started(call: Call, caller: AdminPrincipal, triggered: triggers.Triggered) -> Response:
    detail = await _detail(call, caller, triggered.execution.id)
    headers = {"Location": f"{call.root}{EXECUTIONS}/{detail.id}"}
    if triggered.replayed:
        return answer(detail, 200, headers | {"Idempotent-Replayed": "true"})
    return answer(detail, 202, headers)


async def _detail(call: Call, caller: AdminPrincipal, execution_id: str) -> ExecutionDetail:
    detail = await call.core.store.read_async(executions.detail, caller, execution_id)
    call.ids |= {"job": detail.execution.job_id, "execution": detail.execution.id}
    return ExecutionDetail.detailed(detail)
