"""The route that Prometheus scrapes."""

import asyncio

from starlette.responses import Response

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import ServicePrincipal
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.entrypoints.http.service.door import service
from oncegate.usecases.jobs.jobs import figures

routes = Routes()


@routes.get("/metrics", service(Action.READ_METRICS), answers={200: "text/plain"})
async def metrics(context: RequestContext, caller: ServicePrincipal) -> Response:
    """Show the tenant's metrics in Prometheus's text format."""
    runtime = context.runtime
    found = await runtime.store.read_async(figures, caller)
    # Refused credentials belong to no known tenant, so only the gate's own tenant sees them.
    operator = caller.tenant == runtime.local_caller.tenant
    text, media_type = await asyncio.to_thread(
        runtime.metrics.render, caller.tenant, found, operator=operator
    )
    return Response(text, media_type=media_type)
