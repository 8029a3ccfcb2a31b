"""The remote side of the service door. It loads nothing of the server."""

import os
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import count
from pathlib import Path
from types import EllipsisType
from typing import BinaryIO, Self

from oncegate.domain import errors
from oncegate.domain.durations import Duration
from oncegate.domain.jobs.jobs import reference
from oncegate.domain.jobs.params import as_json
from oncegate.domain.runs.evidence import MAX_SIZE
from oncegate.domain.runs.executions import UUID
from oncegate.domain.runs.idempotency import fingerprint, key_digest
from oncegate.domain.runs.later import Later
from oncegate.domain.secret import Secret
from oncegate.entrypoints import saving
from oncegate.entrypoints.arguments import explains_bad_arguments
from oncegate.entrypoints.client.identity import Identity
from oncegate.entrypoints.client.transport import Request, Transport, V
from oncegate.entrypoints.views import Evidence, Execution, Job, Page
from oncegate.entrypoints.views.doors import Output

JOBS, EXECUTIONS, EVIDENCE = "openapi/v1/jobs", "openapi/v1/executions", "openapi/v1/evidence"
LONGEST_HOLD = 25  # seconds; many proxies give up on an answer after 30
FOLLOW_INTERVAL = 1.0
BACKLOG = 64 * 1024
"""After a part of output this large, more is probably waiting, so there is no pause."""


class TriggerUnconfirmed(errors.Unavailable):
    """The job may have been started. Triggering it again with `key` is safe, and tells."""

    def __init__(self, detail: str, key: str) -> None:
        super().__init__(detail)
        self.key = key

    def __reduce__(self) -> tuple[type[Self], tuple[str, str]]:
        return type(self), (self.detail, self.key)


@explains_bad_arguments
class Client:
    """A gate at *url*, as the holder of a service *token*. Threads may share one.

    A request that gets no answer in *timeout* seconds, or a 429, 502, 503 or 504, is sent again
    for up to *retry_for* seconds. With *ca_file*, only the certificates in it are trusted.

    With no *token*, it exchanges the ID token of the pipeline that it runs in, and renews what it
    gets. *tenant* and *trust* choose among several trusts that match.
    """

    def __init__(
        self,
        url: str,
        token: str | EllipsisType = ...,
        *,
        ca_file: str | os.PathLike[str] | None = None,
        timeout: float = 10,
        retry_for: float = 120,
        tenant: str | None = None,
        trust: str | None = None,
    ) -> None:
        # None is refused, so that a variable that is not set never changes who the caller is.
        proof = (
            Identity(tenant, trust) if isinstance(token, EllipsisType) else Secret(token.strip())
        )
        self._transport = Transport(url, proof, ca_file, float(timeout))
        self._retry_for = float(retry_for)
        # An execution is shown at two paths: `/outcome` needs `jobs:trigger` and the account's own
        # execution, and the other needs `executions:read`. The one that last worked is tried first.
        self._views = "/outcome", ""

    def jobs(self) -> list[Job]:
        """The jobs that the token is granted."""
        return self._all(JOBS, Page[Job])

    def trigger(
        self,
        job: str | int,
        *,
        key: str | None = None,
        params: Mapping[str, object] | None = None,
        params_as_text: bool = False,
        not_secret: Sequence[str] = (),
        run_at: datetime | str | None = None,
        delay: Duration | None = None,
    ) -> Execution:
        """Start a job once, however often the request has to be sent.

        With a *key* that was used before, return what that key started. With *params_as_text*,
        the gate reads text values as the types that the job declares. It runs at once, or at
        *run_at*, or after *delay*. The gate refuses it if the job declares a parameter secret that
        *not_secret* names, such as one that was typed on a command line.
        """
        if (meant := reference(job)) is None:
            raise errors.JobNotFound
        key = str(uuid.uuid4()) if key is None else key
        params = {name: as_json(value) for name, value in dict(params or {}).items()}
        key_digest(key)  # These two calls refuse a key or parameters that could not be sent.
        fingerprint(params)
        query = {"paramsAs": "text"} if params_as_text else {}
        if not_secret:
            query["notSecret"] = ",".join(not_secret)
        later = Later.of(run_at, delay)
        body = {"params": params, **(later.as_json() if later else {})}
        request = Request("POST", f"{JOBS}/{meant}/executions", query, key, body)
        try:
            return self._transport.ask(request, Execution, self._retry_for)
        except (errors.InvalidParams, errors.KeyReused, errors.JobNotTriggerable):
            raise  # If an earlier try had started the job, this one would have been a replay.
        except errors.OncegateError as error:
            if not request.in_doubt:
                raise
            advice = f"the job may have started, so try again only with the key {key}."
            raise TriggerUnconfirmed(f"{error.detail.rstrip('.')}; {advice}", key) from error

    def execution(self, execution_id: str) -> Execution:
        return self._look(execution_id, 0, self._retry_for)

    def wait(
        self,
        execution_id: str,
        *,
        timeout: float | None = None,
        progress: Callable[[Execution], object] | None = None,
    ) -> Execution:
        """`execution`, once it has ended or *timeout* seconds have passed.

        *progress* is given each state that is seen on the way.
        """
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        hold = 1
        while True:
            left = max(deadline - time.monotonic(), 0)
            execution = self._look(execution_id, min(hold, left), min(self._retry_for, left))
            if progress:
                progress(execution)
            if execution.status.final or time.monotonic() >= deadline:
                return execution
            hold = min(2 * hold, LONGEST_HOLD)

    def follow(self, execution_id: str) -> Iterator[str]:
        """The shared output from its start, as it comes, until the execution ends."""
        path, offset = f"{_path(execution_id)}/output", 0
        while True:
            asked_at = time.monotonic()
            request = Request("GET", path, {"offset": offset}, hold=LONGEST_HOLD)
            part = self._transport.ask(request, Output, self._retry_for)
            if part.text:
                yield part.text
            if part.final:
                return
            # A job that prints line after line must not use up the token's read limit.
            if part.offset - offset < BACKLOG:
                time.sleep(max(asked_at + FOLLOW_INTERVAL - time.monotonic(), 0))
            offset = part.offset

    def evidence(self, execution_id: str) -> list[Evidence]:
        """The files that an execution's attempts left, and those that devices attached."""
        return self._all(f"{_path(execution_id)}/evidence", Page[Evidence])

    def download(self, evidence_id: str) -> bytes:
        """The content of one of those files, of up to 25 MiB."""
        if not UUID.fullmatch(evidence_id.lower()):
            raise errors.NotFound("There is no evidence with that id.")
        request = Request("GET", f"{EVIDENCE}/{evidence_id}", file_size=MAX_SIZE)
        return self._transport.fetch(request, self._retry_for).body

    def download_files(self, execution_id: str, folder: str | os.PathLike[str]) -> list[Path]:
        """Stream all of those files into *folder*, and return their paths.

        An earlier attempt's go in `attempt-N`. No file is overwritten.
        """

        def fetch(file: Evidence, copy: BinaryIO) -> None:
            request = Request("GET", f"{EVIDENCE}/{file.id}", file_size=file.size, copy=copy)
            self._transport.fetch(request, self._retry_for)

        return saving.save(self.evidence(execution_id), folder, fetch)

    def cancel(self, execution_id: str) -> Execution:
        """End one of the account's executions if it waits, or have it stopped if it runs."""
        request = Request("POST", f"{_path(execution_id)}/cancel")
        return self._transport.ask(request, Execution, self._retry_for)

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Client({self._transport.url!r})"

    def _all(self, path: str, view: type[Page[V]]) -> list[V]:
        found: list[V] = []
        for number in count(1):
            request = Request("GET", path, {"pageNum": number, "pageSize": 100})
            page = self._transport.ask(request, view, self._retry_for)
            found += page.records
            if number >= page.pages:
                break
        return found

    def _look(self, execution_id: str, hold: float, retry_for: float) -> Execution:
        def through(view: str) -> Execution:
            request = Request("GET", _path(execution_id) + view, hold=hold)
            return self._transport.ask(request, Execution, retry_for)

        usual, other = self._views
        try:
            return through(usual)
        except (errors.InsufficientScope, errors.ExecutionAccessDenied):
            execution = through(other)
        self._views = other, usual
        return execution


def _path(execution_id: str) -> str:
    if not UUID.fullmatch(execution_id.lower()):
        raise errors.ExecutionNotFound
    return f"{EXECUTIONS}/{execution_id}"
