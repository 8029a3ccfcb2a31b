"""Answering with the next part of an execution's output, at the service door and the admin door."""

from collections.abc import Callable
from typing import TypeVar

from pydantic import Field
from starlette.responses import Response

from oncegate.domain.access.principals import AdminPrincipal, ServicePrincipal
from oncegate.domain.runs.output import Excerpt
from oncegate.entrypoints.http.core.answers import answer
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.inputs import WaitQuery
from oncegate.entrypoints.http.core.long_poll import long_poll
from oncegate.entrypoints.views.doors import Output
from oncegate.ports import topics
from oncegate.ports.transaction import Tx

C = TypeVar("C", ServicePrincipal, AdminPrincipal)


class OutputQuery(WaitQuery):
    offset: int = Field(0, ge=0, le=2**53)
    """The `offset` of the previous answer."""


async def next_excerpt(
    context: RequestContext, caller: C, use_case: Callable[[Tx, C, str, int], Excerpt]
) -> Response:
    execution_id, query = context.path("id").lower(), context.query(OutputQuery)

    async def read() -> Excerpt:
        return await context.runtime.store.read_async(use_case, caller, execution_id, query.offset)

    async def look() -> Excerpt | None:
        excerpt = await read()
        return excerpt if excerpt.final or excerpt.text or not query.wait else None

    about = topics.execution(execution_id), topics.output(execution_id)
    excerpt = await long_poll(context, caller, query.wait, look, about=about) or await read()
    return answer(Output.copy_of(excerpt))
