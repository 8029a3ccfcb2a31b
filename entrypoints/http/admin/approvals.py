"""Approving and denying executions."""

from starlette.responses import Response

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import AdminPrincipal
from oncegate.domain.errors import Conflict
from oncegate.domain.jobs.approvals import Verdict
from oncegate.entrypoints.http.admin.door import API, api
from oncegate.entrypoints.http.core.answers import answer
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.inputs import Body, PageQuery
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.entrypoints.views import ExecutionDetail, Page
from oncegate.entrypoints.views.approvals import ApprovalRequest
from oncegate.usecases.runs import approvals, executions

routes = Routes()


class DecisionBody(Body):
    comment: str | None = None
    """It is kept in the execution's history and in the audit log."""


DOOR = api(Action.DECIDE_APPROVALS)
DECIDES = {"body": DecisionBody, "answers": {200: ExecutionDetail}, "refuses": (Conflict,)}


@routes.get(API + "/approvals", DOOR, query=PageQuery, answers={200: Page[ApprovalRequest]})
async def list_approval_requests(context: RequestContext, caller: AdminPrincipal) -> Response:
    """List the executions that you may approve, oldest first, and at most 100 of each job."""
    paging = context.query(PageQuery).paging
    page = await context.runtime.store.read_async(approvals.pending, caller, paging)
    return answer(Page[ApprovalRequest].of(page.map(ApprovalRequest.requested)))


@routes.post(API + "/executions/{id}/approve", DOOR, **DECIDES)
async def approve_execution(context: RequestContext, caller: AdminPrincipal) -> Response:
    """Let an execution run that waits for approval. No one may approve their own request."""
    return await _decide(context, caller, Verdict.APPROVE)


@routes.post(API + "/executions/{id}/deny", DOOR, **DECIDES)
async def deny_execution(context: RequestContext, caller: AdminPrincipal) -> Response:
    """End an execution that waits for approval, as CANCELLED."""
    return await _decide(context, caller, Verdict.DENY)


async def _decide(context: RequestContext, caller: AdminPrincipal, verdict: Verdict) -> Response:
    store, comment = context.runtime.store, (await context.json(DecisionBody)).comment
    decided = await store.write_async(
        approvals.decide, caller, context.path("id"), verdict, comment
    )
    context.ids |= {"job": decided.job_id, "execution": decided.id}
    detail = await store.read_async(executions.detail, caller, decided.id)
    return answer(ExecutionDetail.detailed(detail))
