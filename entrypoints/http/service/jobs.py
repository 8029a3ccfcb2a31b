"""The jobs that a token is granted."""

from starlette.responses import Response

from oncegate.domain.authorization import Action
from oncegate.domain.principals import ServicePrincipal
from oncegate.entrypoints.http.core.answers import answer
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.inputs import PageQuery
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.entrypoints.http.service.door import service
from oncegate.entrypoints.views import Job, Page
from oncegate.usecases import jobs

JOBS = "/openapi/v1/jobs"

routes = Routes()


@routes.get(JOBS, service(Action.READ_JOBS), query=PageQuery, answers={200: Page[Job]})
async def list_jobs(context: RequestContext, caller: ServicePrincipal) -> Response:
    """List the jobs that the token is granted."""
    page = await context.runtime.store.read_async(
        jobs.page, caller, context.query(PageQuery).paging
    )
    return answer(Page[Job].of(page.map(Job.of)))


@routes.get(JOBS + "/{job}", service(Action.READ_JOBS), answers={200: Job})
async def show_job(context: RequestContext, caller: ServicePrincipal) -> Response:
    """Show a job, by its name or id."""
    return answer(
        Job.of(await context.runtime.store.peek(jobs.show_granted, caller, context.path("job")))
    )
