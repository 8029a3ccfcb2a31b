"""Starting jobs with a token, and following their executions, output and evidence."""

from typing import Literal

from starlette.responses import Response

from oncegate.domain.access.authorization import Action, permit
from oncegate.domain.access.grants import Scope
from oncegate.domain.access.principals import ServicePrincipal
from oncegate.domain.access.tokens import Meter
from oncegate.domain.errors import Invalid, OutputNotShared
from oncegate.domain.runs import results
from oncegate.domain.runs.executions import ExecutionSummary
from oncegate.domain.runs.idempotency import TriggerRequest
from oncegate.domain.values import replace
from oncegate.entrypoints.http.core.answers import answer
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.inputs import PageQuery, TriggerBody, WaitQuery, required_key
from oncegate.entrypoints.http.core.long_poll import long_poll
from oncegate.entrypoints.http.core.routes import Door, Routes
from oncegate.entrypoints.http.downloads import OutputQuery, download, next_excerpt
from oncegate.entrypoints.http.service.door import admit_service, count, service
from oncegate.entrypoints.http.service.jobs import JOBS
from oncegate.entrypoints.views import Evidence, Execution, Page
from oncegate.entrypoints.views.doors import Output
from oncegate.ports import topics
from oncegate.usecases.runs import evidence, executions, shared_output, triggers

EXECUTIONS = "/openapi/v1/executions"

routes = Routes()


class TriggerQuery(WaitQuery):
    params_as: Literal["json", "text"] = "json"
    """With `text`, a string in `params` is read as the type that the job declares for it."""
    not_secret: str = ""
    """Names of parameters, separated by commas, to refuse if the job declares them secret."""


@routes.post(
    JOBS + "/{job}/executions",
    service(Action.START_JOBS, Meter.TRIGGER),
    query=TriggerQuery,
    body=TriggerBody,
    key="required",
    answers={202: Execution, 200: Execution},
)
async def trigger(context: RequestContext, caller: ServicePrincipal) -> Response:
    """Start a job, once for each idempotency key.

    A new execution answers 202. A repeat answers 200 with that execution's present state.
    """
    runtime, job = context.runtime, context.path("job")
    try:
        key, query = required_key(context), context.query(TriggerQuery)
        body = await context.json(TriggerBody)
        request = TriggerRequest.of(job, body.params, key, query.params_as == "text", body.later)
        if query.not_secret:
            request = replace(request, arguments=tuple(query.not_secret.split(",")))
    except Invalid:
        # Report missing access to the job before any validation error.
        await runtime.store.peek(triggers.startable_job, caller, job)
        raise
    triggered = await runtime.start_async(triggers.trigger, caller, request)
    execution = triggered.execution
    context.ids |= {"job": execution.job_id, "execution": execution.id}
    report = executions.Report(execution)
    if query.wait or execution.shares_output:
        report = await _awaited(
            context, caller, Action.FOLLOW_OWN_EXECUTIONS, execution.id, query.wait
        )
    headers = {"Location": f"{context.root}{EXECUTIONS}/{execution.id}"}
    if triggered.replayed:
        return answer(view_of(report), 200, headers | {"Idempotent-Replayed": "true"})
    return answer(view_of(report), 202, headers)


@routes.get(
    EXECUTIONS + "/{id}",
    service(Action.FOLLOW_EXECUTIONS),
    query=WaitQuery,
    answers={200: Execution},
)
async def show_execution(context: RequestContext, caller: ServicePrincipal) -> Response:
    """Show an execution of a granted job. With `wait`, hold the answer until it ends."""
    execution_id, wait = context.path("id"), context.query(WaitQuery).wait
    store, action = context.runtime.store, Action.FOLLOW_EXECUTIONS
    if wait:
        return answer(view_of(await _awaited(context, caller, action, execution_id, wait)))
    found = await store.peek(executions.summary, caller, execution_id, action, just_admitted=True)
    if found.shares_output:
        return answer(view_of(await store.read_async(executions.report, caller, execution_id)))
    return answer(Execution.of(found))


@routes.get(
    EXECUTIONS + "/{id}/outcome",
    service(Action.FOLLOW_OWN_EXECUTIONS),
    query=WaitQuery,
    answers={200: Execution},
)
async def show_outcome(context: RequestContext, caller: ServicePrincipal) -> Response:
    """Show an execution that this service account started. With `wait`, hold until it ends.

    Unlike a repeated trigger, this counts as a read, and starts nothing once the key has expired.
    """
    execution_id, wait = context.path("id"), context.query(WaitQuery).wait
    await context.runtime.store.peek(executions.require_own, caller, execution_id)
    return answer(
        view_of(await _awaited(context, caller, Action.FOLLOW_OWN_EXECUTIONS, execution_id, wait))
    )


@routes.post(
    EXECUTIONS + "/{id}/cancel",
    service(Action.CANCEL_OWN_EXECUTIONS, Meter.TRIGGER),
    answers={200: Execution},
)
async def cancel(context: RequestContext, caller: ServicePrincipal) -> Response:
    """Cancel an execution that this service account started."""
    execution = await context.runtime.store.write_async(
        executions.cancel_own, caller, context.path("id")
    )
    context.ids |= {"job": execution.job_id, "execution": execution.id}
    return answer(Execution.of(execution))


async def await_end(
    context: RequestContext,
    caller: ServicePrincipal,
    action: Action,
    execution_id: str,
    seconds: float,
) -> ExecutionSummary:
    """The execution once it has ended, or as it is after *seconds*."""

    async def read() -> ExecutionSummary:
        return await context.runtime.store.peek(executions.summary, caller, execution_id, action)

    async def look() -> ExecutionSummary | None:
        return execution if (execution := await read()).status.final else None

    about = [topics.execution(execution_id.lower())]
    ended = await long_poll(context, caller, seconds, look, about=about) if seconds else None
    return ended or await read()


async def _awaited(
    context: RequestContext,
    caller: ServicePrincipal,
    action: Action,
    execution_id: str,
    seconds: float,
) -> executions.Report:
    """Wait for the execution to end, and then read its shared output off the event loop."""
    execution = await await_end(context, caller, action, execution_id, seconds)
    if not execution.shares_output:
        return executions.Report(execution)
    return await context.runtime.store.read_async(executions.report, caller, execution_id, action)


def view_of(report: executions.Report) -> Execution:
    return Execution.of(
        report.execution, output=report.output, result=results.decode(report.result)
    )


async def _admit_to_output(context: RequestContext) -> ServicePrincipal:
    caller = await admit_service(context)
    permit(caller, shared_output.action_of(caller))
    await count(context, caller, Meter.READ)
    return caller


@routes.get(
    EXECUTIONS + "/{id}/output",
    Door("service", _admit_to_output, Scope.EXECUTIONS_READ),
    query=OutputQuery,
    answers={200: Output},
    refuses=(OutputNotShared,),
)
async def show_shared_output(context: RequestContext, caller: ServicePrincipal) -> Response:
    """Show the next part of an execution's output. With `wait`, hold until there is some.

    Ask again from `offset` until `final`. For the account's own execution, `jobs:trigger` will do.
    """
    return await next_excerpt(context, caller, shared_output.read)


@routes.get(
    EXECUTIONS + "/{id}/evidence",
    service(Action.READ_EVIDENCE),
    query=PageQuery,
    answers={200: Page[Evidence]},
)
async def list_evidence(context: RequestContext, caller: ServicePrincipal) -> Response:
    """List the files of an execution of a granted job."""
    asked = context.path("id"), context.query(PageQuery).paging
    page = await context.runtime.store.read_async(evidence.page, caller, *asked)
    return answer(Page[Evidence].of(page.map(Evidence.copy_of)))


@routes.get(
    "/openapi/v1/evidence/{id}",
    service(Action.READ_EVIDENCE),
    answers={200: "application/octet-stream"},
)
async def fetch_evidence(context: RequestContext, caller: ServicePrincipal) -> Response:
    """Download a file of an execution of a granted job."""
    return await download(context, caller, context.path("id"))
