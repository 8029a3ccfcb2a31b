"""The style sheet, the script and the icon. They are open to all, as the login page needs them."""

import hashlib
from functools import cache
from importlib.resources import files

from starlette.responses import Response

from oncegate.domain.errors import NotFound
from oncegate.domain.messages import message
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.routes import OPEN, Routes

MEDIA_TYPES = {
    "console.css": "text/css",
    "console.js": "text/javascript",
    "icon.svg": "image/svg+xml",
}

routes = Routes()


@routes.get("/tasks/static/{name}", OPEN)
async def asset(context: RequestContext, caller: None) -> Response:
    if (name := context.path("name")) not in MEDIA_TYPES:
        raise NotFound(message("file_not_found", "There is no such file."))
    # During an upgrade an old server may be asked for a new version. That answer is not cached.
    current = context.request.query_params.get("v") == version(name)
    caching = "public, max-age=31536000, immutable" if current else "no-cache"
    return Response(_content(name), 200, {"Cache-Control": caching}, MEDIA_TYPES[name])


@cache
def version(name: str) -> str:
    return hashlib.sha256(_content(name)).hexdigest()[:12]


@cache
def _content(name: str) -> bytes:
    return files(__package__).joinpath("static", name).read_bytes()
