"""The queries and bodies that more than one door takes."""

from typing import Any

from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_camel

from oncegate.domain.errors import InvalidKey
from oncegate.domain.paging import MOST, Paging
from oncegate.domain.runs.idempotency import key_digest
from oncegate.domain.runs.later import Later
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.views.docstrings import Documented


class Query(Documented):
    model_config = ConfigDict(
        frozen=True,
        alias_generator=to_camel,
        hide_input_in_errors=True,
    )


class Body(Query):
    model_config = ConfigDict(extra="forbid")


class PageQuery(Query):
    page_num: int = Field(1, ge=1, le=MOST)
    page_size: int = Field(20, ge=1, le=100)

    @property
    def paging(self) -> Paging:
        return Paging(self.page_num, self.page_size)


class WaitQuery(Query):
    wait: float = Field(0, ge=0, le=50)
    """Seconds for which the answer may be held."""


class TriggerBody(Body):
    params: dict[str, Any] = Field(default_factory=dict)
    run_at: str | None = None
    """A time such as `2027-01-31T09:00:00Z`, before which it does not run."""
    delay: str | None = None
    """In place of `runAt`: a duration such as `10m`, counted from the first request."""

    @property
    def later(self) -> Later | None:
        return Later.of(self.run_at, self.delay)


def idempotency_key(context: RequestContext) -> str | None:
    keys = context.headers(b"idempotency-key")
    if len(keys) > 1:
        raise InvalidKey
    return keys[0] if keys else None


def required_key(context: RequestContext) -> bytes:
    """The digest of the key, for a route that cannot do without one."""
    if not (key := idempotency_key(context)):
        raise InvalidKey("Send an Idempotency-Key header, with a new value for each new request.")
    return key_digest(key)
