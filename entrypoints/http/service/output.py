"""Following the output of an execution whose job shares it."""

from pydantic import Field
from starlette.responses import Response

from oncegate.domain.access import Scope
from oncegate.domain.authorization import permit
from oncegate.domain.errors import OutputNotShared
from oncegate.domain.output import Excerpt
from oncegate.domain.principals import ServicePrincipal
from oncegate.domain.tokens import Meter
from oncegate.entrypoints.http.core.answers import answer
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.inputs import WaitQuery
from oncegate.entrypoints.http.core.long_poll import long_poll
from oncegate.entrypoints.http.core.routes import Door, Routes
from oncegate.entrypoints.http.service.door import admit_service, count
from oncegate.entrypoints.http.service.executions import EXECUTIONS
from oncegate.entrypoints.views.doors import Output
from oncegate.ports import topics
from oncegate.usecases import shared_output

routes = Routes()


class OffsetQuery(WaitQuery):
    offset: int = Field(0, ge=0, le=2**53)
    """The `offset` of the previous answer."""


async def _admit(context: RequestContext) -> ServicePrincipal:
    caller = await admit_service(context)
    permit(caller, shared_output.action_of(caller))
    await count(context, caller, Meter.READ)
    return caller


@routes.get(
    EXECUTIONS + "/{id}/output",
    Door("service", _admit, Scope.EXECUTIONS_READ),
    query=OffsetQuery,
    answers={200: Output},
    refuses=(OutputNotShared,),
)
async def show_shared_output(context: RequestContext, caller: ServicePrincipal) -> Response:
    """Show the next part of an execution's output. With `wait`, hold until there is some.

    Ask again from `offset` until `final`. For the account's own execution, `jobs:trigger` will do.
    """
    execution_id, query = context.path("id").lower(), context.query(OffsetQuery)

    async def read() -> Excerpt:
        store = context.runtime.store
        return await store.read_async(shared_output.read, caller, execution_id, query.offset)

    async def look() -> Excerpt | None:
        excerpt = await read()
        return excerpt if excerpt.final or excerpt.text or not query.wait else None

    about = topics.execution(execution_id), topics.output(execution_id)
    excerpt = await long_poll(context, caller, query.wait, look, about=about) or await read()
    return answer(Output.copy_of(excerpt))
