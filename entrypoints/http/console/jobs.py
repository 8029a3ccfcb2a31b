"""The list of jobs, and one job with its run form."""

from starlette.responses import Response

from oncegate.domain import filters
from oncegate.domain.access.authorization import Action, may
from oncegate.domain.access.principals import AdminPrincipal
from oncegate.domain.errors import InvalidParams, KeyReused, OncegateError, Unavailable
from oncegate.domain.runs.idempotency import TriggerRequest, key_digest
from oncegate.entrypoints.http.admin.door import form, page
from oncegate.entrypoints.http.console import chart, run_form
from oncegate.entrypoints.http.console.frame import (
    BLANK,
    MISTAKES,
    OFFERED,
    Fields,
    form_key,
    go_to,
    show,
    show_list,
)
from oncegate.entrypoints.http.console.listing import read_list
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.entrypoints.views import JobDetail
from oncegate.entrypoints.views.changes import PastChange
from oncegate.usecases.jobs import history, jobs, receivers, start_rights
from oncegate.usecases.runs import triggers

STRIP = 10
CHANGES = 10

routes = Routes()


@routes.get("/tasks", page(Action.READ_JOBS))
async def list_jobs(context: RequestContext, caller: AdminPrincipal) -> Response:
    listing = await read_list(context, filters.Jobs, jobs.page, caller, latest=STRIP)
    return show_list(context, caller, "jobs.html", listing, strip=STRIP)


@routes.get("/tasks/jobs/{job}", page(Action.READ_DEFINITIONS))
async def show_job(context: RequestContext, caller: AdminPrincipal) -> Response:
    return await _job_page(context, caller, BLANK, form_key())


@routes.post("/tasks/jobs/{job}", page(Action.START_JOBS))
async def run(context: RequestContext, caller: AdminPrincipal) -> Response:
    runtime, typed = context.runtime, await form(context)
    key, texts = typed.get("key", ""), run_form.texts(typed)
    try:
        request = TriggerRequest.of(context.path("job"), texts, key_digest(key), as_text=True)
        request = request.overriding_pauses("despite_pause" in typed)
        started = await runtime.start_async(triggers.trigger, caller, request)
    except KeyReused as error:
        return await _job_page(context, caller, typed, form_key(), error)
    except (*MISTAKES, Unavailable) as error:
        return await _job_page(context, caller, typed, key, error)
    context.ids |= {"job": started.execution.job_id, "execution": started.execution.id}
    return go_to(context, "executions", started.execution.id)


async def _job_page(
    context: RequestContext,
    caller: AdminPrincipal,
    typed: Fields,
    key: str,
    error: OncegateError | None = None,
) -> Response:
    store, name = context.runtime.store, context.path("job")
    summary, definition = await store.read_async(jobs.show, caller, name, chart.SLOTS)
    faults = {}
    if isinstance(error, InvalidParams):
        params, given = summary.job.rules.params, run_form.texts(typed)
        faults = await run_form.faults(context.runtime, caller, params, given)
    detail = JobDetail.defined(summary, definition)  # the view masks what is secret
    # Listing who can start the job reads every token, so it is done on request, not at each poll.
    asked = "access" in context.request.query_params and may(caller, Action.READ_ACCESS)
    found = await store.read_async(start_rights.of_job, caller, name) if asked else None
    audits = may(caller, Action.READ_AUDIT)
    events = await store.read_async(history.of_job, caller, name, CHANGES) if audits else ()
    told = await store.read_async(receivers.last_tried, caller, name, chart.SLOTS)
    return show(
        context,
        caller,
        "job.html",
        error,
        job=summary.job,
        latest=summary.latest,
        calendar=detail.calendar,
        target=detail.target,
        subscriptions=detail.on,
        revoked_hooks=await store.read_async(start_rights.revoked_hooks, caller, name),
        receivers=told,
        history=[PastChange.of(each) for each in events],
        starters=found,
        most_starters=OFFERED,
        chart=chart.Chart.of(summary.latest, summary.resources),
        typed=typed,
        faults=faults,
        key=key,
    )
