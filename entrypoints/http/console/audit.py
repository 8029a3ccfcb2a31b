"""The audit log."""

from datetime import datetime
from zoneinfo import ZoneInfo

from pydantic import AwareDatetime, NaiveDatetime
from starlette.responses import Response

from oncegate.domain.audit import AuditEvent
from oncegate.domain.errors import JobNotFound
from oncegate.domain.paging import Page, Paging
from oncegate.domain.principals import AdminPrincipal
from oncegate.entrypoints.http.admin_door import page
from oncegate.entrypoints.http.call import Call
from oncegate.entrypoints.http.console.frame import OFFERED, ListQuery, show
from oncegate.entrypoints.http.routes import Routes
from oncegate.ports.store import Tx
from oncegate.usecases import audit, jobs

SEARCHED = 50_000
"""No index covers actors or jobs, as it would slow every trigger. So a search goes in stages."""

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


@routes.get("/tasks/audit", page())
async def list_events(call: Call, caller: AdminPrincipal) -> Response:
    store, query = call.core.store, call.query(AuditQuery)
    zone = ZoneInfo(call.core.calendar.zone(query.zone))
    since, until = (time and time.replace(tzinfo=zone) for time in (query.since, query.until))
    found, stop, error = None, None, None
    try:
        found, stop = await store.read_async(_search, caller, since, query.before or until, query)
    except JobNotFound as mistake:
        error = mistake
    offered = await store.read_async(jobs.first, caller, OFFERED)
    values = {"query": query, "found": found, "stop": stop, "jobs": offered.records}
    return show(call, caller, "audit.html", error, **values)


def _search(
    tx: Tx,
    caller: AdminPrincipal,
    since: datetime | None,
    until: datetime | None,
    query: AuditQuery,
) -> tuple[Page[AuditEvent], datetime | None]:
    """What this stage finds, and the time at which it stopped short, if it did."""
    stop = None
    if query.actor or query.job:
        beyond = audit.page(tx, caller, since, until, None, None, Paging(SEARCHED + 1, 1, 1))
        stop = beyond.records[0].time if beyond.records else None
    wanted = query.actor, query.job or None, query.paging
    return audit.page(tx, caller, stop or since, until, *wanted), stop
