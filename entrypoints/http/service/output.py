"""Following the output of an execution whose job shares it."""

from starlette.responses import Response

from oncegate.domain.access.authorization import permit
from oncegate.domain.access.grants import Scope
from oncegate.domain.access.principals import ServicePrincipal
from oncegate.domain.access.tokens import Meter
from oncegate.domain.errors import OutputNotShared
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.routes import Door, Routes
from oncegate.entrypoints.http.excerpts import OutputQuery, next_excerpt
from oncegate.entrypoints.http.service.door import admit_service, count
from oncegate.entrypoints.http.service.executions import EXECUTIONS
from oncegate.entrypoints.views.doors import Output
from oncegate.usecases.runs import shared_output

routes = Routes()


async def _admit(context: RequestContext) -> ServicePrincipal:
    caller = await admit_service(context)
    permit(caller, shared_output.action_of(caller))
    await count(context, caller, Meter.READ)
    return caller


@routes.get(
    EXECUTIONS + "/{id}/output",
    Door("service", _admit, Scope.EXECUTIONS_READ),
    query=OutputQuery,
    answers={200: Output},
    refuses=(OutputNotShared,),
)
async def show_shared_output(context: RequestContext, caller: ServicePrincipal) -> Response:
    """Show the next part of an execution's output. With `wait`, hold until there is some.

    Ask again from `offset` until `final`. For the account's own execution, `jobs:trigger` will do.
    """
    return await next_excerpt(context, caller, shared_output.read)
