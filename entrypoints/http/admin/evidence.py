"""Downloading evidence."""

from starlette.responses import Response

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import AdminPrincipal
from oncegate.entrypoints.http.admin.door import API, api
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.entrypoints.http.downloads import download

routes = Routes()


@routes.get(
    API + "/evidence/{id}", api(Action.READ_EVIDENCE), answers={200: "application/octet-stream"}
)
async def download_evidence(context: RequestContext, caller: AdminPrincipal) -> Response:
    """Download a file of evidence. A PNG, JPEG, GIF or WebP image comes with its media type."""
    return await download(context, caller, context.path("id"))
