"""The button "Send now", on the pages of a job and of an execution."""

from starlette.responses import Response

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import AdminPrincipal
from oncegate.entrypoints.http.admin.door import page
from oncegate.entrypoints.http.console.frame import go_on
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.usecases.jobs import receivers
from oncegate.usecases.runs import executions

routes = Routes()


@routes.post("/tasks/jobs/{job}/send-now", page(Action.REDELIVER))
async def send_now_for_job(context: RequestContext, caller: AdminPrincipal) -> Response:
    job = context.path("job")
    await context.runtime.store.write_async(receivers.send_now, caller, job)
    return go_on(context, "jobs", job)


@routes.post("/tasks/executions/{id}/send-now", page(Action.REDELIVER))
async def send_now_for_execution(context: RequestContext, caller: AdminPrincipal) -> Response:
    store = context.runtime.store
    execution = await store.read_async(executions.get, caller, context.path("id"))
    await store.write_async(receivers.send_now, caller, execution.job_id)
    return go_on(context, "executions", execution.id)
