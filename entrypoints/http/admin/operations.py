"""The admin API's routes, derived from the operations that `Get`, `Post` or `Listing` declares."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ParamSpec, TypeVar, get_origin

from pydantic import BaseModel, Field, create_model
from starlette.responses import Response

from oncegate.domain import paging
from oncegate.domain.access.principals import AdminPrincipal
from oncegate.domain.filters import Filter
from oncegate.domain.values import replace
from oncegate.entrypoints import views
from oncegate.entrypoints.http.admin.door import API, api
from oncegate.entrypoints.http.core.answers import answer
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.inputs import (
    Body,
    PageQuery,
    Query,
    TriggerBody,
    idempotency_key,
)
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.entrypoints.library.operations import (
    Blocking,
    Listing,
    Operation,
    Parameter,
    Part,
    Post,
    Route,
    operations_of,
)
from oncegate.entrypoints.library.transport import Transport, UseCase
from oncegate.entrypoints.views.access import Trust
from oncegate.entrypoints.views.hooks import Hook

P = ParamSpec("P")
T = TypeVar("T")

_BODIES: dict[str, type[BaseModel]] = {"TriggerBody": TriggerBody}
"""By name. OpenAPI needs one model for each name, and the service door takes a trigger too."""


class RequestTransport(Transport):
    """Runs use cases for the person who sent a request, without blocking the event loop."""

    def __init__(self, context: RequestContext, caller: AdminPrincipal) -> None:
        super().__init__(context.runtime)
        self._context, self._caller = context, caller
        self.query: Any = None
        """The request's validated query, which has a list's filter and page."""
        self.replayed = False
        """Whether a start found that its idempotency key had been used."""

    @property
    def caller(self) -> AdminPrincipal:
        return self._caller

    async def perform(self, operation: Operation[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        result: T = await operation.body(operation.part(self, Blocking), *args, **kwargs)
        self._context.ids |= _logged_ids(result)
        return result

    async def read(self, use_case: UseCase[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self.runtime.store.read_async(use_case, self.caller, *args, **kwargs)

    async def write(self, use_case: UseCase[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self.runtime.store.write_async(use_case, self.caller, *args, **kwargs)

    async def start(self, use_case: Callable[..., Any], /, *args: object) -> Any:
        started = await self.runtime.start_async(use_case, self.caller, *args)
        self.replayed = started.replayed
        return started

    async def in_batches(self, use_case: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
        threads, store, caller = self.runtime.batch_threads, self.runtime.store, self.caller
        return await threads.run_for(caller.tenant, use_case, store, caller, *args, **kwargs)

    async def page(
        self,
        use_case: Callable[..., paging.Page[T]],
        kind: type[Filter],
        arguments: Mapping[str, Any],
        *subject: object,
    ) -> paging.Page[T]:
        where = kind.read(dict(self.query), self.runtime.now())
        return await self.read(use_case, *subject, self.paging(), where)

    def paging(self, limit: int | None = None) -> paging.Paging:
        wanted: paging.Paging = self.query.paging
        return replace(wanted, after=paging.position(getattr(self.query, "after", None)))


def routes_of(*parts: type[Part[Any]]) -> Routes:
    routes = Routes()
    for operation in (each for part in parts for each in operations_of(part)):
        if isinstance(operation.declared, Route):
            _add_route(routes, operation, operation.declared)
    return routes


def _add_route(routes: Routes, operation: Operation[..., Any], route: Route) -> None:
    placeholders, starts = re.findall(r"{(\w+)}", route.path), route.status == 202
    view = operation.view
    body = query = None
    if route.body:
        body = _BODIES.setdefault(route.body, _model(route.body, Body, operation.in_body))
    if isinstance(route, Listing):
        query = _list_query(route, "next" in view.model_fields)
    elif operation.in_query:
        query = _model(f"{route.name}_query", Query, operation.in_query)

    async def handle(context: RequestContext, caller: AdminPrincipal) -> Response:
        transport, given = RequestTransport(context, caller), dict[str, Any]()
        if starts:
            given["key"] = idempotency_key(context)
        if query:
            transport.query = context.query(query)
            given |= {} if isinstance(route, Listing) else dict(transport.query)
        if body:
            given |= dict(await context.json(body))
        given = {name: value for name, value in given.items() if value is not None}
        result = await transport.perform(operation, *map(context.path, placeholders), **given)
        if not isinstance(result, views.View):
            result = view.of(result) if isinstance(route, Listing) else view.holding(result)
        if not starts:
            return answer(result, route.status)
        headers = {"Location": f"{context.root}{API}/executions/{result.id}"}
        if transport.replayed:
            return answer(result, 200, headers | {"Idempotent-Replayed": "true"})
        return answer(result, 202, headers)

    handle.__name__, handle.__doc__ = route.name, operation.body.__doc__
    handle.__module__ = operation.body.__module__
    (routes.post if isinstance(route, Post) else routes.get)(
        API + route.path,
        api(route.action),
        query=query,
        body=body,
        key="optional" if starts else None,
        answers=dict.fromkeys([202, 200] if starts else [route.status], view),
        refuses=route.refuses,
    )(handle)


def _model(name: str, base: type[Query], parameters: Iterable[Parameter]) -> type[BaseModel]:
    """A field that is absent or null leaves its parameter at the operation's default."""
    fields: dict[str, Any] = {}
    for each in parameters:
        kind, about = each.type, each.input.about
        if each.required or kind is bool:
            fields[each.name] = (
                kind,
                Field(... if each.required else each.default, description=about),
            )
        elif empty := get_origin(kind):
            fields[each.name] = kind, Field(default_factory=empty, description=about)
        else:
            about += f" The default is `{each.default}`." if each.default else ""
            fields[each.name] = kind | None, Field(None, description=about)
    return create_model(name, __base__=base, **fields)


def _list_query(route: Listing, in_stages: bool) -> type[BaseModel]:
    abouts = {"after": "The `next` of the answer that this one continues."} if in_stages else {}
    abouts |= {name: field.about for name, field in route.filter.fields().items()}
    fields: dict[str, Any] = {
        name: (str | None, Field(None, description=about)) for name, about in abouts.items()
    }
    return create_model(f"{route.name}_query", __base__=PageQuery, **fields)


def _logged_ids(result: object) -> dict[str, object]:
    match result:
        case views.Execution():
            return {"job": result.job_id, "execution": result.id}
        case views.Job():
            return {"job": result.id}
        case views.Token():
            return {"key": result.key_id}
        case Trust():
            return {"key": result.id}
        case views.Device():
            return {"device": result.id}
        case Hook():
            return {"hook": result.name}
    return {}
