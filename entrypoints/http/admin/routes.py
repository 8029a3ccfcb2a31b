"""Every route of the admin API. None defines a job, so no stolen session can choose what runs."""

from starlette.responses import Response

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import AdminPrincipal
from oncegate.domain.access.tokens import TokenStatus
from oncegate.domain.paging import MOST
from oncegate.domain.runs.executions import Status
from oncegate.entrypoints.http.admin import account
from oncegate.entrypoints.http.admin.door import API, api
from oncegate.entrypoints.http.admin.operations import routes_of
from oncegate.entrypoints.http.core.answers import answer
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.downloads import OutputQuery, download, next_excerpt
from oncegate.entrypoints.library.access import Access, Audit
from oncegate.entrypoints.library.basics import Basics
from oncegate.entrypoints.library.devices import Devices
from oncegate.entrypoints.library.executions import Executions
from oncegate.entrypoints.library.hooks import Hooks
from oncegate.entrypoints.library.jobs import Jobs
from oncegate.entrypoints.library.notify import Notify
from oncegate.entrypoints.library.tokens import Tokens
from oncegate.entrypoints.library.trusts import Trusts
from oncegate.entrypoints.library.workers import Pools, Workers
from oncegate.entrypoints.views.doors import Options, Output
from oncegate.usecases.jobs import jobs
from oncegate.usecases.runs import executions

routes = routes_of(Basics, Jobs, Executions, Notify, Workers, Pools)
routes += routes_of(Tokens, Trusts, Devices, Hooks, Access, Audit)
routes += account.routes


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


@routes.get(
    API + "/executions/{id}/output",
    api(Action.READ_EXECUTIONS),
    query=OutputQuery,
    answers={200: Output},
)
async def show_output(context: RequestContext, caller: AdminPrincipal) -> Response:
    """Read the output from `offset` on. With `wait`, hold the answer until there is some."""
    return await next_excerpt(context, caller, executions.excerpt)


@routes.get(
    API + "/evidence/{id}", api(Action.READ_EVIDENCE), answers={200: "application/octet-stream"}
)
async def download_evidence(context: RequestContext, caller: AdminPrincipal) -> Response:
    """Download a file of evidence. A PNG, JPEG, GIF or WebP image comes with its media type."""
    return await download(context, caller, context.path("id"))
