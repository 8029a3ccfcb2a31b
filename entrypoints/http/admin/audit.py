"""The audit log, for admins."""

from starlette.responses import Response

from oncegate.domain.durations import moment
from oncegate.domain.principals import AdminPrincipal
from oncegate.entrypoints.http.admin_door import API, api
from oncegate.entrypoints.http.answers import answer
from oncegate.entrypoints.http.call import Call
from oncegate.entrypoints.http.inputs import PageQuery
from oncegate.entrypoints.http.routes import Routes
from oncegate.entrypoints.views import AuditEvent, Page
from oncegate.usecases import audit

routes = Routes()


class AuditQuery(PageQuery):
    since: str | None = None
    """A time, or a duration such as `8h` for that long ago."""
    until: str | None = None
    """Like `since`."""
    actor: str | None = None
    job: str | None = None
    """A name or an id."""


@routes.get(API + "/audit", api(), query=AuditQuery, answers={200: Page[AuditEvent]})
async def list_audit_events(call: Call, caller: AdminPrincipal) -> Response:
    """List audit events, newest first. A token's terms are shown only with `tokens:read`."""
    query, now = call.query(AuditQuery), call.core.now()
    since, until = moment(query.since, now), moment(query.until, now)
    page = await call.core.store.read_async(
        audit.page, caller, since, until, query.actor, query.job, query.paging
    )
    return answer(Page[AuditEvent].of(page.map(AuditEvent.copy_of)))
