"""The list of executions, and one execution as it runs."""

from pydantic import Field
from starlette.responses import Response

from oncegate.domain.errors import JobNotFound, OncegateError
from oncegate.domain.executions import Status
from oncegate.domain.principals import AdminPrincipal
from oncegate.entrypoints.http.admin_door import form, page
from oncegate.entrypoints.http.call import Call
from oncegate.entrypoints.http.console.frame import (
    MISTAKES,
    OFFERED,
    ListQuery,
    form_key,
    go_to,
    show,
)
from oncegate.entrypoints.http.inputs import Query
from oncegate.entrypoints.http.routes import Routes
from oncegate.usecases import executions, jobs, triggers

routes = Routes()


class ExecutionsQuery(ListQuery):
    job: str = ""
    status: Status | None = None


class OutputQuery(Query):
    offset: int = Field(0, ge=0, lt=2**63)
    """The script asks for the page again and again, with only the output that it lacks."""


@routes.get("/tasks/executions", page())
async def list_executions(call: Call, caller: AdminPrincipal) -> Response:
    store, query = call.core.store, call.query(ExecutionsQuery)
    wanted, found, error = (query.job or None, query.status, None, query.paging), None, None
    try:
        found = await store.read_async(executions.page, caller, *wanted)
    except JobNotFound as mistake:
        error = mistake
    offered = await store.read_async(jobs.first, caller, OFFERED)
    values = {"query": query, "found": found, "jobs": offered.records, "statuses": list(Status)}
    return show(call, caller, "executions.html", error, **values)


@routes.get("/tasks/executions/{id}", page())
async def show_execution(call: Call, caller: AdminPrincipal) -> Response:
    return await _execution_page(call, caller, call.query(OutputQuery).offset)


@routes.post("/tasks/executions/{id}/cancel", page())
async def cancel(call: Call, caller: AdminPrincipal) -> Response:
    try:
        execution = await call.core.store.write_async(executions.cancel, caller, call.path("id"))
    except MISTAKES as error:
        return await _execution_page(call, caller, 0, error)
    return go_to(call, "executions", execution.id)


@routes.post("/tasks/executions/{id}/rerun", page())
async def rerun(call: Call, caller: AdminPrincipal) -> Response:
    core, earlier, key = call.core, call.path("id"), (await form(call)).get("key", "")
    try:
        started = await core.store.write_async(triggers.rerun, caller, core.policy, earlier, key)
    except MISTAKES as error:
        return await _execution_page(call, caller, 0, error)
    return go_to(call, "executions", started.execution.id)


async def _execution_page(
    call: Call, caller: AdminPrincipal, offset: int, error: OncegateError | None = None
) -> Response:
    detail = await call.core.store.read_async(executions.detail, caller, call.path("id"), offset)
    return show(call, caller, "execution.html", error, detail=detail, key=form_key())
