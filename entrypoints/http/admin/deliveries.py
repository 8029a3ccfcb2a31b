"""Webhooks and alerts that wait for a retry."""

from starlette.responses import Response

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import AdminPrincipal
from oncegate.entrypoints.http.admin.door import API, api
from oncegate.entrypoints.http.core.answers import answer
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.inputs import Query
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.entrypoints.views.deliveries import Released
from oncegate.usecases.jobs import receivers

routes = Routes()


class SendNowQuery(Query):
    job: str | None = None
    """A job's name or id. Without it, every job that you may see."""


@routes.post(
    API + "/deliveries/send-now", api(Action.REDELIVER), query=SendNowQuery, answers={200: Released}
)
async def send_deliveries_now(context: RequestContext, caller: AdminPrincipal) -> Response:
    """End the pause of the webhooks and alerts that wait for a retry."""
    job = context.query(SendNowQuery).job
    count = await context.runtime.store.write_async(receivers.send_now, caller, job)
    return answer(Released(count=count))
