"""The buttons that run one operation and then show a page. Each has its operation's door."""

from typing import Any

from starlette.responses import Response

from oncegate.domain.access.principals import AdminPrincipal
from oncegate.entrypoints.http.admin.door import page
from oncegate.entrypoints.http.admin.operations import RequestTransport
from oncegate.entrypoints.http.console.frame import go_back, go_on
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.entrypoints.library.devices import Devices
from oncegate.entrypoints.library.hooks import Hooks
from oncegate.entrypoints.library.jobs import Jobs
from oncegate.entrypoints.library.notify import Notify
from oncegate.entrypoints.library.operations import Operation
from oncegate.entrypoints.library.trusts import Trusts

routes = Routes()


def button(
    path: str, operation: Operation[..., Any], done: str | None = None, *, to_list: bool = False
) -> None:
    """*path* is `/LIST/{ID}/VERB`. The item's page, or its list, then says what was *done*."""
    _, section, placeholder, _ = path.split("/")

    @routes.post("/tasks" + path, page(operation.route.action))
    async def press(context: RequestContext, caller: AdminPrincipal) -> Response:
        item = context.path(placeholder.strip("{}"))
        await RequestTransport(context, caller).perform(operation, item)
        if to_list:
            return go_back(context, section, done=done)
        return go_on(context, section, item, done=done)


button("/jobs/{job}/enable", Jobs.enable, "enabled")
button("/jobs/{job}/disable", Jobs.disable, "disabled")
button("/jobs/{job}/send-now", Notify.send_now)
button("/devices/{id}/revoke", Devices.revoke, "revoked", to_list=True)
button("/hooks/{id}/revoke", Hooks.revoke, "revoked", to_list=True)
button("/trusts/{id}/revoke", Trusts.revoke, "revoked", to_list=True)
