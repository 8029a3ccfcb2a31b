"""The list of executions, and one execution with its output and evidence."""

import asyncio
from collections.abc import Sequence
from datetime import timedelta
from itertools import islice
from typing import Any

from pydantic import Field
from starlette.responses import PlainTextResponse, Response

from oncegate.domain import filters
from oncegate.domain.access.authorization import Action, may
from oncegate.domain.access.principals import AdminPrincipal
from oncegate.domain.errors import Forbidden, JobNotFound, OncegateError
from oncegate.domain.jobs import inline
from oncegate.domain.jobs.approvals import MAX_COMMENT
from oncegate.domain.runs.causes import Cause
from oncegate.domain.runs.evidence import Evidence
from oncegate.domain.runs.executions import Execution, Status, Wait
from oncegate.domain.runs.terminal import as_shown
from oncegate.domain.runs.transcripts import Part, matching_lines
from oncegate.domain.workflows.resumes import AlreadyResumed
from oncegate.entrypoints.http.admin.door import form, page
from oncegate.entrypoints.http.admin.operations import RequestTransport
from oncegate.entrypoints.http.console import run_form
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
from oncegate.entrypoints.library.executions import Executions
from oncegate.entrypoints.library.notify import Notify
from oncegate.entrypoints.library.operations import Operation
from oncegate.entrypoints.views import ExecutionDetail
from oncegate.entrypoints.views.executions import ApprovalRequest
from oncegate.usecases.jobs import jobs
from oncegate.usecases.runs import approvals, evidence, executions, item_pages, triggers

routes = Routes()

MOST_LINES = 500
TAIL, PART = 64 * 1024, 256 * 1024
"""The bytes of output that an execution's page begins with, and that each further part has."""
DOUBLE_CLICK = timedelta(seconds=2)
"""How long the page of a run that a button started cannot start the next."""


class ZoomQuery(Query):
    zoom: bool = False
    """Show every pixel, even if the image is then wider than the page."""


@routes.get("/tasks/evidence/{id}", page(Action.READ_EVIDENCE))
async def show_evidence(context: RequestContext, caller: AdminPrincipal) -> Response:
    store, zoom = context.runtime.store, context.query(ZoomQuery).zoom
    file, device = await store.read_async(evidence.with_device_name, caller, context.path("id"))
    contents = await _look_at(context, [file])
    values = {"file": file, "device": device, "contents": contents, "zoom": zoom}
    return show(context, caller, "evidence.html", **values)


async def _look_at(context: RequestContext, files: Sequence[Evidence]) -> evidence.Contents:
    if not files:
        return evidence.Contents()
    return await asyncio.to_thread(evidence.look_at, context.runtime.blobs, files)


class OutputQuery(Query):
    offset: int = Field(0, ge=0, lt=2**63)
    """The bytes of output that the polling script already has."""


@routes.get("/tasks/executions", page(Action.READ_EXECUTIONS))
async def list_executions(context: RequestContext, caller: AdminPrincipal) -> Response:
    listing = await read_list(context, filters.Executions, executions.page, caller)
    offered = await context.runtime.store.read_async(jobs.first, caller, OFFERED)
    return show_list(context, caller, "executions.html", listing, jobs=offered.records)


@routes.get("/tasks/executions/{id}", page(Action.READ_EXECUTIONS))
async def show_execution(context: RequestContext, caller: AdminPrincipal) -> Response:
    return await _execution_page(context, caller, context.query(OutputQuery).offset)


@routes.post("/tasks/executions/{id}/cancel", page(Executions.cancel.route.action))
async def cancel(context: RequestContext, caller: AdminPrincipal) -> Response:
    return await _act(context, caller, Executions.cancel)


@routes.post("/tasks/executions/{id}/rerun", page(Executions.rerun.route.action))
async def rerun(context: RequestContext, caller: AdminPrincipal) -> Response:
    sent = await form(context)
    key, failed, secrets = sent.get("key", ""), "failed" in sent, run_form.texts(sent)
    return await _act(context, caller, Executions.rerun, key=key, failed=failed, params=secrets)


@routes.post("/tasks/executions/{id}/send-now", page(Notify.send_now.route.action))
async def send_now(context: RequestContext, caller: AdminPrincipal) -> Response:
    transport = RequestTransport(context, caller)
    execution = await transport.read(executions.get, context.path("id"))
    await transport.perform(Notify.send_now, execution.job_id)
    return go_on(context, "executions", execution.id)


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


@routes.post("/tasks/executions/{id}/approve", page(Executions.approve.route.action))
async def approve(context: RequestContext, caller: AdminPrincipal) -> Response:
    comment = (await form(context)).get("comment", "")
    return await _act(context, caller, Executions.approve, comment=comment)


@routes.post("/tasks/executions/{id}/deny", page(Executions.deny.route.action))
async def deny(context: RequestContext, caller: AdminPrincipal) -> Response:
    comment = (await form(context)).get("comment", "")
    return await _act(context, caller, Executions.deny, comment=comment)


async def _act(
    context: RequestContext,
    caller: AdminPrincipal,
    operation: Operation[..., ExecutionDetail],
    **given: Any,
) -> Response:
    """Run the operation on the page's execution. A refusal is shown on that page."""
    # Whether a person may decide depends on the execution, so that refusal belongs on its page too.
    shown = (*MISTAKES, Forbidden) if "comment" in given else MISTAKES
    try:
        result = await RequestTransport(context, caller).perform(
            operation, context.path("id"), **given
        )
    except shown as error:
        return await _execution_page(context, caller, 0, error, given.get("comment", ""))
    return go_on(context, "executions", result.id)


async def _job_state(
    context: RequestContext, caller: AdminPrincipal, execution: Execution
) -> str | None:
    """The job's state, for "Run again". None if the run goes on, or the caller may not rerun."""
    if not (execution.status.final and may(caller, Action.START_JOBS)):
        return None
    if inline.workflow_of(execution.job_name):
        return "inline"
    age = context.runtime.now() - execution.triggered_at
    if execution.cause is Cause.CONSOLE and timedelta() <= age < DOUBLE_CLICK:
        return "new"  # The second half of a double click may land on this page.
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
    most = PART if offset else TAIL
    detail = await store.read_async(executions.detail, caller, context.path("id"), offset, most)
    resumable = None
    step = detail.execution
    if step.parent_id and step.status.final and not (step.status is Status.SUCCESS or step.kept):
        resumable = await store.read_async(executions.resumable_workflow, caller, step.id)
    if detail.execution.waiting_for is Wait.APPROVAL:
        request = await store.read_async(approvals.request_of, caller, detail.execution.id)
    listing = None
    if detail.execution.fan_out:
        listing = await read_list(
            context, filters.Items, item_pages.page, caller, detail.execution.id
        )
    return show(
        context,
        caller,
        "execution.html",
        error or (listing.error if listing else None),
        listing=listing,
        detail=detail,
        afresh=not offset or detail.start > offset,
        resumable=resumable,
        contents=await _look_at(context, detail.evidence),
        key=form_key(),
        earlier_resume=error.execution_id if isinstance(error, AlreadyResumed) else None,
        job_state=await _job_state(context, caller, detail.execution),
        request=request and ApprovalRequest.requested(request),
        newer_request=request and request.newer_id,
        job_disabled=request and not request.job.enabled,
        obstacle=request and request.obstacle(caller),
        comment=comment,
        most_comment=MAX_COMMENT,
    )


class PartQuery(Query):
    start: int = Field(0, ge=0, lt=2**62)
    before: int | None = Field(None, ge=0, lt=2**62)
    """Show the part that ends at this byte offset, and not the one that begins at `start`."""


@routes.get("/tasks/executions/{id}/part", page(Action.READ_EXECUTIONS))
async def show_part(context: RequestContext, caller: AdminPrincipal) -> Response:
    query, store = context.query(PartQuery), context.runtime.store
    offset, backwards = query.before or query.start, bool(query.before)
    found = await store.read_async(
        executions.output_part, caller, context.path("id"), offset, PART, backwards
    )
    values = {"execution": found.execution, "parts": found.parts, "span": found.span}
    return show(context, caller, "output_part.html", backwards=backwards, **values)


class SearchQuery(Query):
    q: str = Field("", max_length=200)


@routes.get("/tasks/executions/{id}/search", page(Action.READ_EXECUTIONS))
async def search_output(context: RequestContext, caller: AdminPrincipal) -> Response:
    sought = context.query(SearchQuery).q
    detail = await context.runtime.store.read_async(executions.detail, caller, context.path("id"))
    lines = await asyncio.to_thread(_search, detail.parts, sought) if sought else []
    values = {"execution": detail.execution, "sought": sought, "more": len(lines) > MOST_LINES}
    return show(context, caller, "output_search.html", lines=lines[:MOST_LINES], **values)


@routes.get("/tasks/executions/{id}/output", page(Action.READ_EXECUTIONS))
async def download_output(context: RequestContext, caller: AdminPrincipal) -> Response:
    """The bytes as they were printed, with no dividers."""
    execution_id = context.path("id").lower()
    kept = await context.runtime.store.read_async(executions.excerpt, caller, execution_id)
    disposition = f'attachment; filename="{execution_id}.log"'
    return PlainTextResponse(kept.data, headers={"Content-Disposition": disposition})


def _search(parts: Sequence[Part], sought: str) -> list[tuple[int | None, int, str]]:
    """Find one line more than the page shows, to tell whether there are more."""
    found = (
        (part.attempt, number, line)
        for part in parts
        for number, line in matching_lines(as_shown(part.text), sought)
    )
    return list(islice(found, MOST_LINES + 1))
