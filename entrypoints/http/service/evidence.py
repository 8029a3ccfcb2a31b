"""The files that devices have attached to the executions of granted jobs."""

from starlette.responses import Response

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import ServicePrincipal
from oncegate.entrypoints.http.core.answers import answer
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.inputs import PageQuery
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.entrypoints.http.downloads import download
from oncegate.entrypoints.http.service.door import service
from oncegate.entrypoints.http.service.executions import EXECUTIONS
from oncegate.entrypoints.views import Evidence, Page
from oncegate.usecases.runs import evidence

routes = Routes()


@routes.get(
    EXECUTIONS + "/{id}/evidence",
    service(Action.READ_EVIDENCE),
    query=PageQuery,
    answers={200: Page[Evidence]},
)
async def list_evidence(context: RequestContext, caller: ServicePrincipal) -> Response:
    """List the files of an execution of a granted job."""
    asked = context.path("id"), context.query(PageQuery).paging
    page = await context.runtime.store.read_async(evidence.page, caller, *asked)
    return answer(Page[Evidence].of(page.map(Evidence.copy_of)))


@routes.get(
    "/openapi/v1/evidence/{id}",
    service(Action.READ_EVIDENCE),
    answers={200: "application/octet-stream"},
)
async def fetch_evidence(context: RequestContext, caller: ServicePrincipal) -> Response:
    """Download a file of an execution of a granted job."""
    return await download(context, caller, context.path("id"))
