"""One file of evidence, at full size."""

import asyncio
from collections.abc import Sequence

from starlette.responses import Response

from oncegate.domain.authorization import Action
from oncegate.domain.evidence import Evidence
from oncegate.domain.principals import AdminPrincipal
from oncegate.entrypoints.http.admin.door import page
from oncegate.entrypoints.http.console.frame import show
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.inputs import Query
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.usecases import evidence

routes = Routes()


class ZoomQuery(Query):
    zoom: bool = False
    """Show every pixel, even if the image is then wider than the page."""


@routes.get("/tasks/evidence/{id}", page(Action.READ_EVIDENCE))
async def show_evidence(context: RequestContext, caller: AdminPrincipal) -> Response:
    zoom = context.query(ZoomQuery).zoom
    file = await context.runtime.store.read_async(evidence.get, caller, context.path("id"))
    is_image = file.id in await images_among(context, [file])
    return show(context, caller, "evidence.html", file=file, is_image=is_image, zoom=zoom)


async def images_among(context: RequestContext, files: Sequence[Evidence]) -> set[str]:
    if not files:
        return set()
    return await asyncio.to_thread(evidence.images, context.runtime.blobs, files)
