"""A list route's query, made from the definition of its filter."""

from typing import Any, TypeVar

from pydantic import Field, create_model

from oncegate.domain.filters import Filter
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.inputs import PageQuery

F = TypeVar("F", bound=Filter)
Q = TypeVar("Q", bound=PageQuery)


def query_of(kind: type[Filter], base: type[Q]) -> type[Q]:
    fields: dict[str, Any] = {
        name: (str | None, Field(None, description=field.about))
        for name, field in kind.fields().items()
    }
    return create_model(f"{kind.__name__}Query", __base__=base, **fields)


def filter_of(context: RequestContext, kind: type[F], query: PageQuery) -> F:
    return kind.read(dict(query), context.runtime.now())
