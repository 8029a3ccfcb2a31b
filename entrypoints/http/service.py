"""The service door."""

from typing import Literal

from starlette.responses import Response

from oncegate.domain.access import Scope
from oncegate.domain.errors import Invalid
from oncegate.domain.idempotency import Order, key_digest
from oncegate.domain.principals import ServicePrincipal
from oncegate.domain.tokens import Meter
from oncegate.entrypoints.http.answers import answer
from oncegate.entrypoints.http.call import Call
from oncegate.entrypoints.http.doors import service
from oncegate.entrypoints.http.holding import hold
from oncegate.entrypoints.http.inputs import PageQuery, TriggerBody, WaitQuery, idempotency_key
from oncegate.entrypoints.http.routes import Routes
from oncegate.entrypoints.views import Execution, Job, Page
from oncegate.usecases import executions, jobs, triggers

JOBS, EXECUTIONS = "/openapi/v1/jobs", "/openapi/v1/executions"

routes = Routes()


class TriggerQuery(WaitQuery):
    params_as: Literal["json", "text"] = "json"
    """With `text`, a string in `params` is read as the type that the job declares for it."""


@routes.get(JOBS, service(Scope.JOBS_READ), query=PageQuery, answers={200: Page[Job]})
async def list_jobs(call: Call, caller: ServicePrincipal) -> Response:
    """List the jobs that the token is granted."""
    page = await call.core.store.read_async(jobs.page, caller, call.query(PageQuery).paging)
    return answer(Page[Job].of(page.map(Job.of)))


@routes.get(JOBS + "/{job}", service(Scope.JOBS_READ), answers={200: Job})
async def show_job(call: Call, caller: ServicePrincipal) -> Response:
    """Show a job, by its name or id."""
    return answer(Job.of(await call.core.store.peek(jobs.show_granted, caller, call.path("job"))))


@routes.post(
    JOBS + "/{job}/executions",
    service(Scope.JOBS_TRIGGER, Meter.TRIGGER),
    query=TriggerQuery,
    body=TriggerBody,
    key="required",
    answers={202: Execution, 200: Execution},
)
async def trigger(call: Call, caller: ServicePrincipal) -> Response:
    """Start a job, once for each idempotency key.

    A new execution answers 202. A repeat answers 200 with that execution's present state.
    """
    core, job = call.core, call.path("job")
    try:
        key, query = key_digest(idempotency_key(call)), call.query(TriggerQuery)
        params = (await call.json(TriggerBody)).params
        order = Order.of(job, params, key, as_text=query.params_as == "text")
    except Invalid:
        # The grant is judged before the form. A sound request has it judged in its transaction.
        await core.store.peek(triggers.granted_job, caller, job)
        raise
    triggered = await core.store.write_async(triggers.trigger, caller, core.policy, order)
    execution = triggered.execution
    call.ids |= {"job": execution.job_id, "execution": execution.id}
    report = executions.Report(execution)
    if query.wait or execution.shares_output:
        report = await _awaited(call, caller, Scope.JOBS_TRIGGER, execution.id, query.wait)
    headers = {"Location": f"{call.root}{EXECUTIONS}/{execution.id}"}
    if triggered.replayed:
        return answer(_view(report), 200, headers | {"Idempotent-Replayed": "true"})
    return answer(_view(report), 202, headers)


@routes.get(
    EXECUTIONS + "/{id}", service(Scope.EXECUTIONS_READ), query=WaitQuery, answers={200: Execution}
)
async def show_execution(call: Call, caller: ServicePrincipal) -> Response:
    """Show an execution of a granted job. With `wait`, hold the answer until it ends."""
    if wait := call.query(WaitQuery).wait:
        report = await _awaited(call, caller, Scope.EXECUTIONS_READ, call.path("id"), wait)
    else:
        report = await call.core.store.peek(executions.report, caller, call.path("id"))
    return answer(_view(report))


@routes.get(
    EXECUTIONS + "/{id}/outcome",
    service(Scope.JOBS_TRIGGER),
    query=WaitQuery,
    answers={200: Execution},
)
async def show_outcome(call: Call, caller: ServicePrincipal) -> Response:
    """Show an execution that this service account started. With `wait`, hold until it ends.

    Unlike a repeated trigger, this counts as a read, and starts nothing once the key has expired.
    """
    execution_id, wait = call.path("id"), call.query(WaitQuery).wait
    await call.core.store.peek(executions.require_own, caller, execution_id)
    return answer(_view(await _awaited(call, caller, Scope.JOBS_TRIGGER, execution_id, wait)))


@routes.post(
    EXECUTIONS + "/{id}/cancel",
    service(Scope.JOBS_TRIGGER, Meter.TRIGGER),
    answers={200: Execution},
)
async def cancel(call: Call, caller: ServicePrincipal) -> Response:
    """Cancel an execution that this service account started."""
    execution = await call.core.store.write_async(executions.cancel_own, caller, call.path("id"))
    call.ids |= {"job": execution.job_id, "execution": execution.id}
    return answer(Execution.of(execution))


async def _awaited(
    call: Call, caller: ServicePrincipal, scope: Scope, execution_id: str, seconds: float
) -> executions.Report:
    return await hold(
        call,
        seconds,
        lambda: call.core.store.peek(executions.report_again, caller, scope, execution_id),
        lambda report: report.execution.status.final,
    )


def _view(report: executions.Report) -> Execution:
    return Execution.of(report.execution, output=report.output)
