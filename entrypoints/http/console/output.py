"""Searching and downloading what an execution printed."""

import asyncio
from collections.abc import Sequence
from itertools import islice

from pydantic import Field
from starlette.responses import PlainTextResponse, Response

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import AdminPrincipal
from oncegate.domain.runs.terminal import as_shown
from oncegate.domain.runs.transcripts import Part, matching_lines
from oncegate.entrypoints.http.admin.door import page
from oncegate.entrypoints.http.console.frame import show
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.inputs import Query
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.usecases.runs import executions

MOST_LINES = 500

routes = Routes()


class SearchQuery(Query):
    q: str = Field("", max_length=200)


@routes.get("/tasks/executions/{id}/search", page(Action.READ_EXECUTIONS))
async def search_output(context: RequestContext, caller: AdminPrincipal) -> Response:
    sought = context.query(SearchQuery).q
    detail = await context.runtime.store.read_async(executions.detail, caller, context.path("id"))
    lines = await asyncio.to_thread(_search, detail.parts, sought) if sought else []
    values = {"execution": detail.execution, "sought": sought, "more": len(lines) > MOST_LINES}
    return show(context, caller, "output_search.html", lines=lines[:MOST_LINES], **values)


@routes.get("/tasks/executions/{id}/output", page(Action.READ_EXECUTIONS))
async def download_output(context: RequestContext, caller: AdminPrincipal) -> Response:
    """The bytes as they were printed, with no dividers."""
    execution_id = context.path("id").lower()
    kept = await context.runtime.store.read_async(executions.excerpt, caller, execution_id)
    disposition = f'attachment; filename="{execution_id}.log"'
    return PlainTextResponse(kept.data, headers={"Content-Disposition": disposition})


def _search(parts: Sequence[Part], sought: str) -> list[tuple[int | None, int, str]]:
    """Find one line more than the page shows, to tell whether there are more."""
    found = (
        (part.attempt, number, line)
        for part in parts
        for number, line in matching_lines(as_shown(part.text), sought)
    )
    return list(islice(found, MOST_LINES + 1))
