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
    go_on,
    go_to,
    show,
    show_list,
)
from oncegate.entrypoints.http.console.listing import read_list
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.entrypoints.views import JobDetail
from oncegate.usecases.jobs import jobs, receivers, start_rights
from oncegate.usecases.runs import triggers

STRIP = 10

routes = Routes()


@routes.get("/tasks", page(Action.READ_JOBS))
async def list_jobs(context: RequestContext, caller: AdminPrincipal) -> Response:
    if name := context.request.query_params.get("q"):  # a search bookmarked in version 0.1.0
        return go_to(context, name=name)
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
        started = await runtime.start_async(triggers.trigger, caller, request)
    except KeyReused as error:
        return await _job_page(context, caller, typed, form_key(), error)
    except (*MISTAKES, Unavailable) as error:
        return await _job_page(context, caller, typed, key, error)
    context.ids |= {"job": started.execution.job_id, "execution": started.execution.id}
    return go_to(context, "executions", started.execution.id)


@routes.post("/tasks/jobs/{job}/enable", page(Action.SWITCH_JOBS))
async def enable(context: RequestContext, caller: AdminPrincipal) -> Response:
    return await _set_enabled(context, caller, True)


@routes.post("/tasks/jobs/{job}/disable", page(Action.SWITCH_JOBS))
async def disable(context: RequestContext, caller: AdminPrincipal) -> Response:
    return await _set_enabled(context, caller, False)


async def _set_enabled(context: RequestContext, caller: AdminPrincipal, enabled: bool) -> Response:
    runtime, name = context.runtime, context.path("job")
    summary = await runtime.store.write_async(
        jobs.set_enabled, caller, runtime.calendar, name, enabled
    )
    return go_on(context, "jobs", summary.job.name, done="enabled" if enabled else "disabled")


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
    # Finding them reads every token, so it is done on request, and not at each of the page's polls.
    asked = "access" in context.request.query_params and may(caller, Action.READ_ACCESS)
    found = await store.read_async(start_rights.of_job, caller, name) if asked else None
    told = await store.read_async(receivers.last_tried, caller, name, chart.SLOTS)
    return show(
        context,
        caller,
        "job.html",
        error,
        job=summary.job,
        latest=summary.latest,
        target=detail.target,
        subscriptions=detail.on,
        receivers=told,
        starters=found,
        most_starters=OFFERED,
        chart=chart.Chart.of(summary.latest),
        typed=typed,
        faults=faults,
        key=key,
    )
