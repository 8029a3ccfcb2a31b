"""The audit log, for admins."""

from starlette.responses import Response

from oncegate.domain import filters
from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import AdminPrincipal
from oncegate.entrypoints.http.admin.door import API, api
from oncegate.entrypoints.http.admin.filtering import filter_of, query_of
from oncegate.entrypoints.http.core.answers import answer
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.inputs import PageQuery
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.entrypoints.views import AuditEvent, Page
from oncegate.usecases.access import audit

routes = Routes()


AuditQuery = query_of(filters.Audit, PageQuery)


@routes.get(
    API + "/audit", api(Action.READ_AUDIT), query=AuditQuery, answers={200: Page[AuditEvent]}
)
async def list_audit_events(context: RequestContext, caller: AdminPrincipal) -> Response:
    """List audit events, newest first. A token's terms are shown only with `tokens:read`."""
    query = context.query(AuditQuery)
    where = filter_of(context, filters.Audit, query)
    page = await context.runtime.store.read_async(audit.page, caller, query.paging, where)
    return answer(Page[AuditEvent].of(page.map(AuditEvent.copy_of)))
