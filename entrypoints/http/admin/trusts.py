"""Trusts, for admins. Only a command or the library makes one."""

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
from oncegate.entrypoints.views import Page
from oncegate.entrypoints.views.trusts import Trust
from oncegate.usecases.access import trusts

TrustsQuery = query_of(filters.Trusts, PageQuery)

routes = Routes()


@routes.get(API + "/trusts", api(Action.READ_TOKENS), query=TrustsQuery, answers={200: Page[Trust]})
async def list_trusts(context: RequestContext, caller: AdminPrincipal) -> Response:
    """List trusts, newest first."""
    query = context.query(TrustsQuery)
    where = filter_of(context, filters.Trusts, query)
    page = await context.runtime.store.read_async(trusts.page, caller, query.paging, where)
    return answer(Page[Trust].of(page.map(Trust.of)))


@routes.post(API + "/trusts/{id}/revoke", api(Action.REVOKE_TOKENS), answers={200: Trust})
async def revoke_trust(context: RequestContext, caller: AdminPrincipal) -> Response:
    """End a trust for good, and with it the tokens that it has given out."""
    trust = await context.runtime.store.write_async(trusts.revoke, caller, context.path("id"))
    context.ids["key"] = trust.id
    return answer(Trust.of(trust))
