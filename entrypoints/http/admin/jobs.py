"""Jobs, for admins. None is defined here: no stolen session can choose what runs."""

from starlette.responses import Response

from oncegate.domain.executions import Status
from oncegate.domain.paging import MOST
from oncegate.domain.principals import AdminPrincipal
from oncegate.domain.tokens import TokenStatus
from oncegate.entrypoints.http.admin_door import API, api
from oncegate.entrypoints.http.answers import answer
from oncegate.entrypoints.http.call import Call
from oncegate.entrypoints.http.inputs import PageQuery
from oncegate.entrypoints.http.routes import Routes
from oncegate.entrypoints.views import Job, JobDetail, Page
from oncegate.entrypoints.views.doors import Options
from oncegate.usecases import jobs

routes = Routes()


@routes.get(API + "/options", api(), answers={200: Options})
async def show_options(call: Call, caller: AdminPrincipal) -> Response:
    """List the scopes, statuses, jobs and groups that forms and filters choose from."""
    store = call.core.store
    options = Options(
        scopes=sorted(call.core.policy.scopes),
        statuses=list(Status),
        token_statuses=list(TokenStatus),
        jobs=await store.read_async(jobs.names, caller),
        groups=await store.read_async(jobs.first_groups, caller, MOST),
    )
    return answer(options)


@routes.get(API + "/jobs", api(), query=PageQuery, answers={200: Page[Job]})
async def list_all_jobs(call: Call, caller: AdminPrincipal) -> Response:
    """List the tenant's jobs, by name."""
    page = await call.core.store.read_async(jobs.page, caller, call.query(PageQuery).paging)
    return answer(Page[Job].of(page.map(Job.of)))


@routes.get(API + "/jobs/{job}", api(), answers={200: JobDetail})
async def show_definition(call: Call, caller: AdminPrincipal) -> Response:
    """Show a job with its definition. Stored values are masked."""
    standing, definition = await call.core.store.read_async(jobs.show, caller, call.path("job"))
    return answer(JobDetail.defined(standing, definition))


@routes.post(API + "/jobs/{job}/enable", api(), answers={200: Job})
async def enable_job(call: Call, caller: AdminPrincipal) -> Response:
    """Let a job be started again, and resume its schedule."""
    return await _set_enabled(call, caller, True)


@routes.post(API + "/jobs/{job}/disable", api(), answers={200: Job})
async def disable_job(call: Call, caller: AdminPrincipal) -> Response:
    """Refuse new starts and stop the schedule. What was accepted still runs."""
    return await _set_enabled(call, caller, False)


async def _set_enabled(call: Call, caller: AdminPrincipal, enabled: bool) -> Response:
    core, job = call.core, call.path("job")
    standing = await core.store.write_async(jobs.set_enabled, caller, core.calendar, job, enabled)
    call.ids["job"] = standing.job.id
    return answer(Job.of(standing))
