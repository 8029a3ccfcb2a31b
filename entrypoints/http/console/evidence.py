"""One file of evidence, at full size."""

import asyncio
from collections.abc import Sequence

from starlette.responses import Response

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import AdminPrincipal
from oncegate.domain.runs.evidence import Evidence
from oncegate.entrypoints.http.admin.door import page
from oncegate.entrypoints.http.console.frame import show
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.inputs import Query
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.usecases.runs import evidence

routes = Routes()


class ZoomQuery(Query):
    zoom: bool = False
    """Show every pixel, even if the image is then wider than the page."""


@routes.get("/tasks/evidence/{id}", page(Action.READ_EVIDENCE))
async def show_evidence(context: RequestContext, caller: AdminPrincipal) -> Response:
    store, zoom = context.runtime.store, context.query(ZoomQuery).zoom
    file, device = await store.read_async(evidence.with_device_name, caller, context.path("id"))
    is_image = file.id in await images_among(context, [file])
    values = {"file": file, "device": device, "is_image": is_image, "zoom": zoom}
    return show(context, caller, "evidence.html", **values)


async def images_among(context: RequestContext, files: Sequence[Evidence]) -> set[str]:
    if not files:
        return set()
    return await asyncio.to_thread(evidence.images, context.runtime.blobs, files)
