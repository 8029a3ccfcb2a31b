"""Jobs, for admins. None is defined here: no stolen session can choose what runs."""

from starlette.responses import Response

from oncegate.domain import filters
from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import AdminPrincipal
from oncegate.domain.access.tokens import TokenStatus
from oncegate.domain.paging import MOST
from oncegate.domain.runs.executions import Status
from oncegate.entrypoints.http.admin.door import API, api
from oncegate.entrypoints.http.admin.filtering import filter_of, query_of
from oncegate.entrypoints.http.core.answers import answer
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.inputs import PageQuery
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.entrypoints.views import Job, JobDetail, Page
from oncegate.entrypoints.views.doors import Options
from oncegate.usecases.jobs import jobs

JobsQuery = query_of(filters.Jobs, PageQuery)

routes = Routes()


@routes.get(API + "/options", api(Action.READ_JOBS), answers={200: Options})
async def show_options(context: RequestContext, caller: AdminPrincipal) -> Response:
    """List the scopes, statuses, jobs and groups that forms and filters choose from."""
    store = context.runtime.store
    options = Options(
        scopes=sorted(context.runtime.policy.scopes),
        statuses=list(Status),
        token_statuses=list(TokenStatus),
        jobs=await store.read_async(jobs.names, caller),
        groups=await store.read_async(jobs.first_groups, caller, MOST),
    )
    return answer(options)


@routes.get(API + "/jobs", api(Action.READ_JOBS), query=JobsQuery, answers={200: Page[Job]})
async def list_all_jobs(context: RequestContext, caller: AdminPrincipal) -> Response:
    """List the tenant's jobs, by name."""
    query = context.query(JobsQuery)
    where = filter_of(context, filters.Jobs, query)
    page = await context.runtime.store.read_async(jobs.page, caller, query.paging, where)
    return answer(Page[Job].of(page.map(Job.of)))


@routes.get(API + "/jobs/{job}", api(Action.READ_DEFINITIONS), answers={200: JobDetail})
async def show_definition(context: RequestContext, caller: AdminPrincipal) -> Response:
    """Show a job with its definition. Stored values are masked."""
    summary, definition = await context.runtime.store.read_async(
        jobs.show, caller, context.path("job")
    )
    return answer(JobDetail.defined(summary, definition))


@routes.post(API + "/jobs/{job}/enable", api(Action.SWITCH_JOBS), answers={200: Job})
async def enable_job(context: RequestContext, caller: AdminPrincipal) -> Response:
    """Let a job be started again, and resume its schedule."""
    return await _set_enabled(context, caller, True)


@routes.post(API + "/jobs/{job}/disable", api(Action.SWITCH_JOBS), answers={200: Job})
async def disable_job(context: RequestContext, caller: AdminPrincipal) -> Response:
    """Refuse new starts and stop the schedule. What was accepted still runs."""
    return await _set_enabled(context, caller, False)


async def _set_enabled(context: RequestContext, caller: AdminPrincipal, enabled: bool) -> Response:
    runtime, job = context.runtime, context.path("job")
    summary = await runtime.store.write_async(
        jobs.set_enabled, caller, runtime.calendar, job, enabled
    )
    context.ids["job"] = summary.job.id
    return answer(Job.of(summary))
