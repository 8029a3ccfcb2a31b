"""The list of jobs, and one job with its run form."""

from starlette.responses import Response

from oncegate.domain.errors import KeyReused, OncegateError, Unavailable
from oncegate.domain.idempotency import Order, key_digest
from oncegate.domain.principals import AdminPrincipal
from oncegate.entrypoints.http.admin_door import form, page
from oncegate.entrypoints.http.call import Call
from oncegate.entrypoints.http.console import chart
from oncegate.entrypoints.http.console.frame import (
    BLANK,
    MISTAKES,
    Fields,
    ListQuery,
    form_key,
    go_to,
    show,
)
from oncegate.entrypoints.http.routes import Routes
from oncegate.entrypoints.views import JobDetail
from oncegate.usecases import jobs, triggers

STRIP = 10

_PARAM = "param."  # so that no parameter's name can clash with the form's own fields

routes = Routes()


class JobsQuery(ListQuery):
    q: str = ""


@routes.get("/tasks", page())
async def list_jobs(call: Call, caller: AdminPrincipal) -> Response:
    query = call.query(JobsQuery)
    found = await call.core.store.read_async(jobs.search, caller, query.q, query.paging, STRIP)
    return show(call, caller, "jobs.html", query=query, found=found, strip=STRIP)


@routes.get("/tasks/jobs/{job}", page())
async def show_job(call: Call, caller: AdminPrincipal) -> Response:
    return await _job_page(call, caller, BLANK, form_key())


@routes.post("/tasks/jobs/{job}", page())
async def run(call: Call, caller: AdminPrincipal) -> Response:
    core, typed = call.core, await form(call)
    key = typed.get("key", "")
    texts = {
        name.removeprefix(_PARAM): text
        for name, text in typed.items()
        if name.startswith(_PARAM) and text
    }
    try:
        order = Order.of(call.path("job"), texts, key_digest(key), as_text=True)
        started = await core.store.write_async(triggers.run, caller, core.policy, order)
    except KeyReused as error:
        return await _job_page(call, caller, typed, form_key(), error)
    except (*MISTAKES, Unavailable) as error:
        return await _job_page(call, caller, typed, key, error)
    call.ids |= {"job": started.execution.job_id, "execution": started.execution.id}
    return go_to(call, "executions", started.execution.id)


@routes.post("/tasks/jobs/{job}/enable", page())
async def enable(call: Call, caller: AdminPrincipal) -> Response:
    return await _set_enabled(call, caller, True)


@routes.post("/tasks/jobs/{job}/disable", page())
async def disable(call: Call, caller: AdminPrincipal) -> Response:
    return await _set_enabled(call, caller, False)


async def _set_enabled(call: Call, caller: AdminPrincipal, enabled: bool) -> Response:
    core, name = call.core, call.path("job")
    standing = await core.store.write_async(jobs.set_enabled, caller, core.calendar, name, enabled)
    return go_to(call, "jobs", standing.job.name)


async def _job_page(
    call: Call, caller: AdminPrincipal, typed: Fields, key: str, error: OncegateError | None = None
) -> Response:
    store, name = call.core.store, call.path("job")
    standing, definition = await store.read_async(jobs.show, caller, name, chart.SLOTS)
    return show(
        call,
        caller,
        "job.html",
        error,
        job=standing.job,
        latest=standing.latest,
        target=JobDetail.defined(standing, definition).target,  # the view masks what is secret
        chart=chart.Chart.of(standing.latest),
        typed=typed,
        key=key,
    )
