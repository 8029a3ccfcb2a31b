"""The console's front, and what answers where no page does. These routes are tried last."""

from urllib.parse import quote, urlencode

from starlette.responses import RedirectResponse, Response
from starlette.routing import compile_path

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import AdminPrincipal
from oncegate.domain.errors import NotFound
from oncegate.domain.messages import message
from oncegate.entrypoints.http.admin.door import page
from oncegate.entrypoints.http.console.frame import go_to
from oncegate.entrypoints.http.console.routes import routes
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.routes import OPEN, Routes

fallbacks = Routes()


@fallbacks.get("/", OPEN)
async def front(context: RequestContext, caller: None) -> Response:
    return go_to(context)


@fallbacks.get("/tasks/{rest:path}", page(Action.USE_OWN_ACCOUNT))
async def unmatched(context: RequestContext, caller: AdminPrincipal) -> Response:
    """Answer an unknown console address with a page, and not with the JSON envelope."""
    rest = context.path("rest")
    if rest in ("", "jobs"):
        return go_to(context)
    if rest.endswith("/") and (section := rest[:-1]).isalpha():
        return go_to(context, section)
    if _is_served("POST", path := f"/tasks/{rest}"):
        # A refused form leaves its target in the address bar. Its page is the nearest one above.
        while not _is_served("GET", path):
            path = path.rpartition("/")[0]
        query = urlencode(context.request.query_params)
        return RedirectResponse(f"{context.root}{quote(path)}?{query}".removesuffix("?"), 303)
    raise NotFound(message("unknown_page", "There is no such page."))


def _is_served(method: str, path: str) -> bool:
    return any(each.method == method and compile_path(each.path)[0].match(path) for each in routes)
