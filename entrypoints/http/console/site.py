"""All of the console's routes."""

from starlette.responses import Response

from oncegate.domain.errors import NotFound
from oncegate.domain.principals import AdminPrincipal
from oncegate.entrypoints.http.admin_door import page
from oncegate.entrypoints.http.call import Call
from oncegate.entrypoints.http.console import (
    assets,
    audit,
    devices,
    executions,
    guide,
    jobs,
    password,
    tokens,
)
from oncegate.entrypoints.http.console.frame import go_to
from oncegate.entrypoints.http.doors import OPEN
from oncegate.entrypoints.http.routes import Routes

routes = Routes(
    operation
    for part in (assets, jobs, executions, tokens, guide, devices, audit, password)
    for operation in part.routes
)


@routes.get("/", OPEN)
async def front(call: Call, caller: None) -> Response:
    return go_to(call)


@routes.get("/tasks/{rest:path}", page())
async def unmatched(call: Call, caller: AdminPrincipal) -> Response:
    """A person gets a page where a program would get the envelope."""
    if call.path("rest") in ("", "jobs"):
        return go_to(call)
    raise NotFound("There is no such page.")
