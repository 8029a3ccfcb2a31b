"""The route that Prometheus scrapes."""

import asyncio

from starlette.responses import Response

from oncegate.domain.access import Scope
from oncegate.domain.principals import ServicePrincipal
from oncegate.entrypoints.http.call import Call
from oncegate.entrypoints.http.doors import service
from oncegate.entrypoints.http.routes import Routes
from oncegate.usecases.metrics import figures

routes = Routes()


@routes.get("/metrics", service(Scope.METRICS_READ), answers={200: "text/plain"})
async def metrics(call: Call, caller: ServicePrincipal) -> Response:
    """Show the tenant's metrics in Prometheus's text format."""
    from oncegate.entrypoints.http.exposition import MEDIA_TYPE, Scrape  # it costs memory

    core = call.core
    # A refused credential may be any tenant's, so only the one that runs the gate sees those.
    strangers = core.tally.of(None) if caller.tenant == core.operator.tenant else []
    scrape = Scrape(
        await core.store.read_async(figures, caller), core.tally.of(caller.tenant), strangers
    )
    return Response(await asyncio.to_thread(scrape.text), media_type=MEDIA_TYPE)
