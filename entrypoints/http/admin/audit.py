"""The audit log, for admins."""

from starlette.responses import Response

from oncegate.domain.authorization import Action
from oncegate.domain.durations import moment
from oncegate.domain.principals import AdminPrincipal
from oncegate.entrypoints.http.admin.door import API, api
from oncegate.entrypoints.http.core.answers import answer
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.inputs import PageQuery
from oncegate.entrypoints.http.core.routes import Routes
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


@routes.get(
    API + "/audit", api(Action.READ_AUDIT), query=AuditQuery, answers={200: Page[AuditEvent]}
)
async def list_audit_events(context: RequestContext, caller: AdminPrincipal) -> Response:
    """List audit events, newest first. A token's terms are shown only with `tokens:read`."""
    query, now = context.query(AuditQuery), context.runtime.now()
    since, until = moment(query.since, now), moment(query.until, now)
    page = await context.runtime.store.read_async(
        audit.page, caller, since, until, query.actor, query.job, query.paging
    )
    return answer(Page[AuditEvent].of(page.map(AuditEvent.copy_of)))
