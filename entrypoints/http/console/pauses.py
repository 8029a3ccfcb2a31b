"""The page on which an admin pauses and resumes."""

from starlette.responses import Response

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import AdminPrincipal
from oncegate.domain.errors import OncegateError
from oncegate.entrypoints.http.admin.door import form, page
from oncegate.entrypoints.http.admin.operations import RequestTransport
from oncegate.entrypoints.http.console.frame import BLANK, MISTAKES, OFFERED, Fields, go_to, show
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.entrypoints.library.pauses import Pausing
from oncegate.usecases.jobs import jobs
from oncegate.usecases.runs import pauses

routes = Routes()


@routes.get("/tasks/pauses", page(Action.PAUSE_JOBS))
async def show_pauses(context: RequestContext, caller: AdminPrincipal) -> Response:
    job = context.request.query_params.get("job")
    return await _page(context, caller, Fields(job=job) if job else BLANK)


@routes.post("/tasks/pauses", page(Action.PAUSE_JOBS))
async def pause(context: RequestContext, caller: AdminPrincipal) -> Response:
    typed = await form(context)
    try:
        await RequestTransport(context, caller).perform(
            Pausing.pause,
            reason=typed.get("reason", ""),
            jobs=_named(typed, "job"),
            groups=_named(typed, "group"),
            duration=typed.get("duration", "").strip() or None,
        )
    except MISTAKES as error:
        return await _page(context, caller, typed, error)
    return go_to(context, "pauses")


@routes.post("/tasks/pauses/resume", page(Action.PAUSE_JOBS))
async def resume(context: RequestContext, caller: AdminPrincipal) -> Response:
    typed = await form(context)
    await RequestTransport(context, caller).perform(
        Pausing.resume, jobs=_named(typed, "job"), groups=_named(typed, "group")
    )
    return go_to(context, "pauses")


def _named(typed: Fields, field: str) -> list[str]:
    return [name for text in typed.getlist(field) if (name := text.strip())]


async def _page(
    context: RequestContext,
    caller: AdminPrincipal,
    typed: Fields,
    error: OncegateError | None = None,
) -> Response:
    store = context.runtime.store
    return show(
        context,
        caller,
        "pauses.html",
        error,
        in_force=await store.read_async(pauses.progress, caller),
        jobs=(await store.read_async(jobs.first, caller, OFFERED)).records,
        groups=await store.read_async(jobs.first_groups, caller, OFFERED),
        typed=typed,
    )
