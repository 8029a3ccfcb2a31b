"""The console's front, and what answers where no page does. These routes are tried last."""

from starlette.responses import Response

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import AdminPrincipal
from oncegate.domain.errors import NotFound
from oncegate.domain.messages import message
from oncegate.entrypoints.http.admin.door import page
from oncegate.entrypoints.http.console.frame import go_to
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
    raise NotFound(message("unknown_page", "There is no such page."))
