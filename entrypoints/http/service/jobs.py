"""The jobs that a token is granted."""

from functools import partial

from starlette.responses import Response

from oncegate.domain.access.authorization import Action, may
from oncegate.domain.access.principals import ServicePrincipal
from oncegate.entrypoints.http.core.answers import answer
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.inputs import PageQuery
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.entrypoints.http.service.door import service
from oncegate.entrypoints.views import Job, Page
from oncegate.entrypoints.views.jobs import ParamSummary
from oncegate.usecases.jobs import jobs

JOBS = "/openapi/v1/jobs"

routes = Routes()


@routes.get(JOBS, service(Action.READ_JOBS), query=PageQuery, answers={200: Page[Job]})
async def list_jobs(context: RequestContext, caller: ServicePrincipal) -> Response:
    """List the jobs that the token is granted."""
    page = await context.runtime.store.read_async(
        jobs.page, caller, context.query(PageQuery).paging
    )
    return answer(Page[Job].of(page.map(partial(_view, caller))))


@routes.get(JOBS + "/{job}", service(Action.READ_JOBS), answers={200: Job})
async def show_job(context: RequestContext, caller: ServicePrincipal) -> Response:
    """Show a job, by its name or id."""
    summary = await context.runtime.store.peek(jobs.show_granted, caller, context.path("job"))
    return answer(_view(caller, summary))


def _view(caller: ServicePrincipal, summary: jobs.JobSummary) -> Job:
    if not may(caller, Action.START_JOBS):
        return Job.of(summary)
    return Job.of(summary, params=list(map(ParamSummary.copy_of, summary.job.rules.params)))
