"""The audit log."""

from pydantic import AwareDatetime, NaiveDatetime
from starlette.responses import Response

from oncegate.domain.authorization import Action
from oncegate.domain.errors import JobNotFound
from oncegate.domain.principals import AdminPrincipal
from oncegate.entrypoints.http.admin.door import page
from oncegate.entrypoints.http.console.frame import OFFERED, ListQuery, show
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.usecases import audit, jobs

routes = Routes()


class AuditQuery(ListQuery):
    actor: str = ""
    job: str = ""
    since: NaiveDatetime | None = None
    until: NaiveDatetime | None = None
    zone: str = "UTC"
    """Of `since` and `until`. The script fills in the viewer's."""
    before: AwareDatetime | None = None
    """Where the previous stage of this search stopped."""


@routes.get("/tasks/audit", page(Action.READ_AUDIT))
async def list_events(context: RequestContext, caller: AdminPrincipal) -> Response:
    store, query = context.runtime.store, context.query(AuditQuery)
    zone = context.runtime.calendar.tzinfo(query.zone)
    since, until = (time and time.replace(tzinfo=zone) for time in (query.since, query.until))
    found, stop, error = None, None, None
    try:
        wanted = since, query.before or until, query.actor, query.job or None, query.paging
        found, stop = await store.read_async(audit.search, caller, *wanted)
    except JobNotFound as mistake:
        error = mistake
    offered = await store.read_async(jobs.first, caller, OFFERED)
    values = {"query": query, "found": found, "stop": stop, "jobs": offered.records}
    return show(context, caller, "audit.html", error, **values)
