"""The transport of a command that has `--url`: an operation becomes the request of its route."""

import base64
import inspect
import re
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote

from pydantic.alias_generators import to_camel

from oncegate.domain import filters
from oncegate.domain.errors import Invalid, NotFound, OncegateError, Unauthenticated, Unavailable
from oncegate.domain.jobs.params import as_json
from oncegate.domain.paging import MOST
from oncegate.domain.runs.idempotency import key_digest
from oncegate.domain.runs.output import Excerpt
from oncegate.entrypoints import saving
from oncegate.entrypoints.admin_client import saved_sessions
from oncegate.entrypoints.admin_client.connection import API, SessionConnection
from oncegate.entrypoints.client import LONGEST_HOLD
from oncegate.entrypoints.client.transport import Request
from oncegate.entrypoints.library.executions import SEARCH_STAGES, Executions
from oncegate.entrypoints.library.operations import (
    Blocking,
    Listing,
    OnlyOnTheGate,
    Operation,
    Post,
    Route,
)
from oncegate.entrypoints.library.transport import Transport
from oncegate.entrypoints.views import Evidence, View
from oncegate.entrypoints.views.doors import Output
from oncegate.entrypoints.views.executions import Matches

PAGE_SIZE = 100
PAST_THE_END = 2**53
"""An offset with no output after it, so that a held request ends only when the execution does."""
RETRY_FOR = 120
"""Seconds for which a command that waits keeps trying, so that it outlasts a gate's restart."""
WRITE_SECONDS = 300
"""How much longer than a read a write may take, since a backfill has many commits."""


class RemoteTransport(Transport):
    """It has no runtime. The gate runs each operation, for the person whose session is saved."""

    def __init__(self, url: str) -> None:
        self._url = saved_sessions.gate_url(url)
        self._hold = self._retry_for = 0.0
        self._by_hand: dict[object, Callable[..., Any]] = {
            Executions.search: self._search,
            Executions.output: lambda execution_id: self._excerpt(execution_id).text,
            Executions.output_bytes: lambda execution_id: self._excerpt(execution_id).data,
            Executions.download_files: self._download_files,
            Executions._waiter: self._waiter,
            Executions._excerpt: self._excerpt,
            Executions._has_ended: lambda given: self._excerpt(given, PAST_THE_END).final,
        }
        """The operations that use a route which is written by hand, or several requests."""

    @cached_property
    def _gate(self) -> SessionConnection:
        if (session := saved_sessions.find(self._url)) is None:
            raise Unauthenticated(f"You are not signed in; run 'oncegate login {self._url}'.")
        return SessionConnection(session)

    def close(self) -> None:
        if "_gate" in vars(self):
            self._gate.close()

    def require(self, operation: Any) -> None:
        if not isinstance(operation.declared, Route) and operation not in self._by_hand:
            raise OnlyOnTheGate

    def run(self, operation: Any, part: object, /, *args: object, **kwargs: object) -> Any:
        self.require(operation)
        if operation in self._by_hand:
            return self._by_hand[operation](*args, **kwargs)
        given = inspect.signature(operation.body).bind(part, *args, **kwargs)
        given.apply_defaults()
        request, route = _request(operation, given.arguments), operation.route
        if isinstance(route, Listing):
            return self._list(operation, request, given.arguments.get("limit") or MOST)[0]
        if isinstance(route, Post):
            view = self._write(request, operation.view)
        else:
            view = self._gate.ask(request, operation.view, self._retry_for)
        return getattr(view, *route.answer.model_fields) if route.answer else view

    def _write(self, request: Request, view: Any) -> Any:
        """A write is never sent twice, because some would act twice."""
        try:
            return self._gate.ask(request, view, 0)
        except OncegateError as error:
            if not request.in_doubt:
                raise
            advice = f"try again only with --key {request.key}" if request.key else "check first"
            cause = error.detail.partition(";")[0].rstrip(".")
            raise Unavailable(f"{cause}; it may have been done, so {advice}.") from None

    def _list(
        self, operation: Operation[..., Any], request: Request, limit: int, stages: int = MOST
    ) -> tuple[list[Any], str | None]:
        """Read pages until there are *limit* records. Also return where a search can go on."""
        found: list[Any] = []
        query = dict(request.query)
        while True:
            size, total = min(limit - len(found), PAGE_SIZE), None
            for number in count(1):
                request.query = query | {"pageNum": number, "pageSize": size}
                page = self._gate.ask(request, operation.view, self._retry_for)
                # New records push some that were read already onto this page.
                added, total = page.total - (total or page.total), page.total
                read = {_identity(each) for each in found[-added:]} if added > 0 else set()
                found += [each for each in page.records if not read or _identity(each) not in read]
                if len(found) >= limit or number >= page.pages:
                    break
            stages -= len(page.records) < size
            if (after := getattr(page, "next", None)) is None or len(found) >= limit or not stages:
                return found[:limit], after
            query["after"] = after

    def _search(self, text: str, *, limit: int, after: str | None, **where: object) -> Matches:
        if not text:
            raise Invalid("The text to search for is empty.")
        request = _request(Executions.list, where | {"grep": text})
        request.query = {**request.query, **({} if after is None else {"after": after})}
        records, stop = self._list(Executions.list, request, limit, SEARCH_STAGES)
        return Matches(records=records, next=stop)

    def _download_files(self, execution_id: str, folder: Path) -> Sequence[Path]:
        def fetch(file: Evidence, copy: BinaryIO) -> None:
            path = f"{API}/evidence/{_segment(file.id)}"
            self._gate.fetch(Request("GET", path, file_size=file.size, copy=copy), RETRY_FOR)

        return saving.save(Executions(self, Blocking).files(execution_id), folder, fetch)

    def _excerpt(self, execution_id: str, offset: int = 0) -> Excerpt:
        path, query = f"{API}/executions/{_segment(execution_id)}/output", {"offset": offset}
        request = Request("GET", path, {**query, "encoding": "base64"}, hold=self._hold)
        self._hold = 0
        part = self._gate.ask(request, Output, self._retry_for)
        data = base64.b64decode(part.text)
        return Excerpt(data.decode(errors="replace"), part.offset, part.final, data)

    def _waiter(self, execution_id: str, timeout: float | None = None, **_: bool) -> "_Waiter":
        return _Waiter(self._hold_next, timeout)

    def _hold_next(self, seconds: float) -> None:
        self._hold, self._retry_for = seconds, RETRY_FOR


class _Waiter(AbstractContextManager["_Waiter"]):
    """In place of sleeping until a commit, it has the gate hold the next request for output."""

    PAUSE = 0.05
    """Seconds between two requests, so that a talkative job cannot use up the session's limit."""

    def __init__(self, hold_next: Callable[[float], None], seconds: float | None) -> None:
        self._hold_next = hold_next
        self._deadline = time.monotonic() + (float("inf") if seconds is None else seconds)

    def __exit__(self, *_: object) -> None:
        self._hold_next(0)

    def wait(self) -> bool:
        time.sleep(self.PAUSE)
        left = self._deadline - time.monotonic()
        self._hold_next(min(max(left, 0), LONGEST_HOLD))
        return left > 0


def _request(operation: Operation[..., Any], given: Mapping[str, Any]) -> Request:
    route, places = operation.route, iter(operation.parameters)
    path = re.sub(r"{\w+}", lambda _: _segment(given[next(places).name]), route.path)
    request = Request("POST" if isinstance(route, Post) else "GET", API + path)
    request.patience = WRITE_SECONDS if isinstance(route, Post) else 0
    if isinstance(route, Listing):
        fields = route.filter.fields().items()
        # An empty text or choice matches everything, as it does on the gate.
        lax = {name for name, each in fields if isinstance(each, filters.Text | filters.Choice)}
        names = [name for name, _ in fields if given.get(name) or name not in lax]
    else:
        names = [each.name for each in operation.in_query]
    query = {to_camel(name): given[name] for name in names if given.get(name) is not None}
    if empty := [name for name, value in query.items() if value == ""]:
        # The gate takes it for absent, so an unset shell variable would select everything.
        raise Invalid(f"The value of {empty[0]!r} is empty.")
    request.query = query
    if route.body:
        values = {to_camel(each.name): given[each.name] for each in operation.in_body}
        request.body = {name: _json(value) for name, value in values.items() if value is not None}
    if route.status == 202:
        request.key = str(uuid.uuid4()) if given["key"] is None else given["key"]
        key_digest(request.key)  # Refuse a key that no header could carry.
    return request


def _segment(name: object) -> str:
    """A server decodes `%2F` before it routes, so such a name could select another route."""
    if "/" in str(name) or str(name) in ("", ".", ".."):
        raise NotFound(f"Nothing has the name or id {name!r}.")
    return quote(str(name), safe="")


def _json(value: object) -> object:
    if isinstance(value, Mapping):
        return {name: as_json(each) for name, each in value.items()}
    return value


def _identity(record: View) -> str:
    return (
        getattr(record, "id", None) or getattr(record, "key_id", None) or record.model_dump_json()
    )
