"""What needs attention."""

from starlette.responses import Response

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import AdminPrincipal
from oncegate.entrypoints.http.admin.door import API, api
from oncegate.entrypoints.http.core.answers import answer
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.entrypoints.views.overview import GateStatus

routes = Routes()


@routes.get(API + "/status", api(Action.READ_EXECUTIONS), answers={200: GateStatus})
async def show_status(context: RequestContext, caller: AdminPrincipal) -> Response:
    """List what needs attention now, as far as your role and grant reach."""
    runtime = context.runtime
    return answer(GateStatus.of(await runtime.store.read_async(runtime.overview, caller)))
