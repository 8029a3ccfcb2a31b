"""Reviewing who can start a job."""

from starlette.responses import Response

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import AdminPrincipal
from oncegate.entrypoints.http.admin.door import API, api
from oncegate.entrypoints.http.core.answers import answer
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.entrypoints.views.starters import JobAccess, Starter
from oncegate.usecases.jobs import start_rights

routes = Routes()


@routes.get(API + "/jobs/{job}/access", api(Action.READ_ACCESS), answers={200: JobAccess})
async def show_job_access(context: RequestContext, caller: AdminPrincipal) -> Response:
    """List everything that can start a job, such as tokens, people and schedules."""
    found = await context.runtime.store.read_async(start_rights.of_job, caller, context.path("job"))
    return answer(JobAccess(starters=[Starter.copy_of(starter) for starter in found]))
