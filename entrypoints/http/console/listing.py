"""A list as its page shows it: filtered, sorted and paged by what the address says."""

import re
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any, TypeVar, cast
from urllib.parse import urlencode

from pydantic import ConfigDict, Field

from oncegate.domain.access.principals import AdminPrincipal
from oncegate.domain.errors import Invalid, JobNotFound, OncegateError
from oncegate.domain.filters import Choice, Filter
from oncegate.domain.messages import message
from oncegate.domain.paging import Page, Paging, position
from oncegate.domain.values import replace
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.inputs import Query

F = TypeVar("F", bound=Filter)

# These limits keep the cost of a page the same however long its list grows.
PAGE_SIZE, LAST_PAGE, COUNTED = 25, 1000, 1000

_DAY = timedelta(days=1)
_WHOLE_DAY = re.compile(r"\d{4}-\d\d-\d\d|today|yesterday", re.IGNORECASE)

FIRST = "first"
"""Names the first stage of a search, which begins after no position."""


class ListQuery(Query):
    model_config = ConfigDict(str_strip_whitespace=True)

    page: int = Field(1, ge=1, le=LAST_PAGE)
    after: str | None = None
    """Where the previous stage of this search stopped."""
    earlier: str | None = Field(None, pattern=r"^(first|[0-9]{1,18})(,[0-9]{1,18}){0,23}$")
    """Where the earlier stages that found something began. They are read again, to keep it."""
    zone: str | None = None
    """The time zone of the typed times. The page's script fills in the viewer's."""

    @property
    def paging(self) -> Paging:
        # One more than is shown, to tell "1,000" from "1,000+".
        return Paging(self.page, PAGE_SIZE, COUNTED + 1, position(self.after))

    @property
    def earlier_stages(self) -> list[str]:
        return self.earlier.split(",") if self.earlier else []


@dataclass(frozen=True)
class Listing:
    where: Filter
    typed: Mapping[str, str]
    faults: Mapping[str, OncegateError]
    """The error of each wrong field. If there is any, the list was not read."""
    found: Page[Any]
    query: ListQuery
    zone: tzinfo
    further: Mapping[str, object]
    """The changes to the address that search the next stage."""

    @property
    def error(self) -> OncegateError | None:
        return next(iter(self.faults.values()), None)

    @property
    def address(self) -> str:
        """The query string of this list. Links and forms that lead away carry it as `back`."""
        return urlencode({**self.typed, **self.query.model_dump(exclude_defaults=True)})

    @property
    def narrowed(self) -> bool:
        paging = self.found.paging
        return bool(self.typed.keys() - {"sort"}) or paging.number > 1 or paging.after is not None

    def local(self, name: str) -> tuple[str, str]:
        """A time's day and time of day for their fields, or else the text that was not a time."""
        typed = self.typed.get(name, "")
        if time := getattr(self.where, name):
            with suppress(OverflowError):
                wall: datetime = time.astimezone(self.zone)
                if _WHOLE_DAY.fullmatch(typed):
                    return (wall - _DAY * (name == "until")).date().isoformat(), ""
                return wall.date().isoformat(), f"{wall:%H:%M}"
        return typed, ""


def _typed(context: RequestContext, name: str) -> str:
    """A field's text. A form sends a time in two fields, of which the second may be empty."""
    text, time = (
        context.request.query_params.get(each, "").strip() for each in (name, f"{name}_time")
    )
    return f"{text}T{time}" if time and name in ("since", "until") else text


async def read_list(
    context: RequestContext,
    kind: type[F],
    use_case: Callable[..., Page[Any]],
    caller: AdminPrincipal,
    *subject: object,
    sort: str | None = None,
    **options: object,
) -> Listing:
    """*use_case* takes the caller, the *subject* if there is one, the paging and the filter.

    *sort* is the order to use if the address names none.
    """
    runtime, query = context.runtime, context.query(ListQuery)
    given = ((name, _typed(context, name)) for name in kind.fields())
    # A form always sends an order, so the default order does not count as typed.
    usual = "sort", sort or cast(Choice, kind.fields()["sort"]).choices[0]
    typed = {name: text for name, text in given if text and (name, text) != usual}
    zone = runtime.calendar.tzinfo(query.zone) if query.zone else UTC
    faults: dict[str, OncegateError] = {}
    where = kind.read({"sort": sort, **typed}, runtime.now(), zone, faults.__setitem__)
    since, until = getattr(where, "since", None), getattr(where, "until", None)
    if until and _WHOLE_DAY.fullmatch(typed["until"]):  # The last day is included.
        with suppress(OverflowError):
            until += _DAY
            where = replace(cast(Any, where), until=until)
    if since and until and until <= since:
        faults["until"] = Invalid(message("period_empty", "The end must be after the start."))

    def read(paging: Paging) -> Awaitable[Page[Any]]:
        return runtime.store.read_async(use_case, caller, *subject, paging, where, **options)

    found: Page[Any] = Page([], 0, query.paging)
    try:
        found = found if faults else await read(query.paging)
        if found.total and not found.records:  # An action may have emptied the last page.
            found = await read(replace(query.paging, number=found.pages))
    except JobNotFound as mistake:
        faults["job"] = mistake
    stages = [*query.earlier_stages, *([query.after or FIRST] if found.records else [])]
    if not faults and found.paging.number == 1:
        for stage in reversed(query.earlier_stages):
            after = None if stage == FIRST else position(stage)
            earlier = (await read(replace(query.paging, number=1, after=after))).records
            records, total = [*earlier, *found.records], found.total + len(earlier)
            found = replace(found, records=records, total=total)
    # Once what was found fills a page, the search goes on as a new page.
    has_room = found.paging.offset + max(len(found.records), len(stages)) < PAGE_SIZE
    further = {"after": found.next, "page": None, "earlier": ",".join(stages) if has_room else ""}
    return Listing(where, typed, faults, found, query, zone, further)
