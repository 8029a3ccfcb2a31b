"""The list of executions, and one execution as it runs."""

from pydantic import Field
from starlette.responses import Response

from oncegate.domain import filters
from oncegate.domain.access.authorization import Action, may
from oncegate.domain.access.principals import AdminPrincipal
from oncegate.domain.errors import Forbidden, JobNotFound, OncegateError
from oncegate.domain.jobs.approvals import MAX_COMMENT, Verdict
from oncegate.domain.runs.executions import Execution, Wait
from oncegate.domain.workflows.resumes import AlreadyResumed
from oncegate.entrypoints.http.admin.door import form, page
from oncegate.entrypoints.http.console import run_form
from oncegate.entrypoints.http.console.evidence import images_among
from oncegate.entrypoints.http.console.frame import (
    MISTAKES,
    OFFERED,
    form_key,
    go_on,
    show,
    show_list,
)
from oncegate.entrypoints.http.console.listing import ListQuery, read_list
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.inputs import Query
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.entrypoints.views.approvals import ApprovalRequest
from oncegate.usecases.jobs import jobs
from oncegate.usecases.runs import approvals, executions, triggers

routes = Routes()


class OutputQuery(Query):
    offset: int = Field(0, ge=0, lt=2**63)
    """The script asks for the page again and again, with only the output that it lacks."""


@routes.get("/tasks/executions", page(Action.READ_EXECUTIONS))
async def list_executions(context: RequestContext, caller: AdminPrincipal) -> Response:
    listing = await read_list(context, filters.Executions, executions.page, caller)
    offered = await context.runtime.store.read_async(jobs.first, caller, OFFERED)
    return show_list(context, caller, "executions.html", listing, jobs=offered.records)


@routes.get("/tasks/executions/{id}", page(Action.READ_EXECUTIONS))
async def show_execution(context: RequestContext, caller: AdminPrincipal) -> Response:
    return await _execution_page(context, caller, context.query(OutputQuery).offset)


@routes.post("/tasks/executions/{id}/cancel", page(Action.CANCEL_EXECUTIONS))
async def cancel(context: RequestContext, caller: AdminPrincipal) -> Response:
    try:
        execution = await context.runtime.store.write_async(
            executions.cancel, caller, context.path("id")
        )
    except MISTAKES as error:
        return await _execution_page(context, caller, 0, error)
    return go_on(context, "executions", execution.id)


@routes.post("/tasks/executions/{id}/rerun", page(Action.START_JOBS))
async def rerun(context: RequestContext, caller: AdminPrincipal) -> Response:
    runtime, earlier, sent = context.runtime, context.path("id"), await form(context)
    key, failed, secrets = sent.get("key", ""), "failed" in sent, run_form.texts(sent)
    try:
        started = await runtime.start_async(triggers.rerun, caller, earlier, key, failed, secrets)
    except MISTAKES as error:
        return await _execution_page(context, caller, 0, error)
    return go_on(context, "executions", started.execution.id)


@routes.post("/tasks/executions/{id}/redeliver", page(Action.REDELIVER))
async def redeliver(context: RequestContext, caller: AdminPrincipal) -> Response:
    store = context.runtime.store
    execution = await store.write_async(executions.redeliver, caller, context.path("id"))
    return go_on(context, "executions", execution.id)


@routes.get("/tasks/approvals", page(Action.DECIDE_APPROVALS))
async def list_approvals(context: RequestContext, caller: AdminPrincipal) -> Response:
    paging = context.query(ListQuery).paging
    found = await context.runtime.store.read_async(approvals.pending, caller, paging)
    return show(context, caller, "approvals.html", found=found.map(lambda each: each.execution))


@routes.post("/tasks/executions/{id}/approve", page(Action.DECIDE_APPROVALS))
async def approve(context: RequestContext, caller: AdminPrincipal) -> Response:
    return await _decide(context, caller, Verdict.APPROVE)


@routes.post("/tasks/executions/{id}/deny", page(Action.DECIDE_APPROVALS))
async def deny(context: RequestContext, caller: AdminPrincipal) -> Response:
    return await _decide(context, caller, Verdict.DENY)


async def _decide(context: RequestContext, caller: AdminPrincipal, verdict: Verdict) -> Response:
    comment = (await form(context)).get("comment", "")
    try:
        execution = await context.runtime.store.write_async(
            approvals.decide, caller, context.path("id"), verdict, comment
        )
    except (*MISTAKES, Forbidden) as error:
        return await _execution_page(context, caller, 0, error, comment)
    return go_on(context, "executions", execution.id)


async def _job_state(
    context: RequestContext, caller: AdminPrincipal, execution: Execution
) -> str | None:
    """What "Run again" would meet. None if it is too early for that, or not the caller's to do."""
    if not (execution.status.final and may(caller, Action.START_JOBS)):
        return None
    store = context.runtime.store
    try:
        job = await store.read_async(triggers.startable_job, caller, execution.job_id)
    except JobNotFound:
        return "gone"
    return "gone" if job.pruned else "enabled" if job.enabled else "disabled"


async def _execution_page(
    context: RequestContext,
    caller: AdminPrincipal,
    offset: int,
    error: OncegateError | None = None,
    comment: str = "",
) -> Response:
    store, request = context.runtime.store, None
    detail = await store.read_async(executions.detail, caller, context.path("id"), offset)
    if detail.execution.waiting_for is Wait.APPROVAL:
        request = await store.read_async(approvals.request_of, caller, detail.execution.id)
    return show(
        context,
        caller,
        "execution.html",
        error,
        detail=detail,
        images=await images_among(context, detail.evidence),
        key=form_key(),
        earlier_resume=error.execution_id if isinstance(error, AlreadyResumed) else None,
        job_state=await _job_state(context, caller, detail.execution),
        request=request and ApprovalRequest.requested(request),
        obstacle=request and request.obstacle(caller),
        comment=comment,
        most_comment=MAX_COMMENT,
    )
