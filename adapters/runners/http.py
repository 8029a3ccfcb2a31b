"""HTTP jobs.

A timeout, a cancellation or the end of the lease drops the connection at once, whether the request
is connecting, waiting or reading. It cannot recall what the other side has received, which may
carry on; every attempt sends the same `Idempotency-Key`, so that it can tell.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import quote, urlencode

from oncegate.adapters.outbound.outcomes import Failure, Shortage
from oncegate.adapters.outbound.shortage import outlasting_shortage, require_descriptors
from oncegate.adapters.runners.cancellable import Cancellable
from oncegate.adapters.runners.masked_output import MaskedOutput
from oncegate.domain.errors import Invalid, InvalidParams
from oncegate.domain.jobs import urls
from oncegate.domain.jobs.params import to_text
from oncegate.domain.jobs.targets import Http, JobSetting
from oncegate.domain.messages import message
from oncegate.domain.runs import results
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.ports.runner import Task

MAX_ANSWER = 1 << 20
"""Bytes read of an answer, counted after decompression."""


class HttpRun(Cancellable):
    def __init__(
        self, task: Task, target: Http, values: Mapping[JobSetting, str], output: MaskedOutput
    ) -> None:
        self._task = task
        self._target = target
        self._values = values
        self._output = output
        self._outcome: Outcome | None = None

    def perform(self) -> Outcome:
        try:
            outcome = outlasting_shortage(self._send, self._require_wanted, self._output.note)
        except Failure as failure:
            outcome = failure.outcome
        except Exception as error:  # its text could quote the URL or a header
            kind = type(error).__name__
            reason = message("http_error", "The request could not be made: %(error)s.", error=kind)
            outcome = Outcome(Status.FAILED, reason)
        return outcome

    def _send(self) -> Outcome:
        require_descriptors()
        try:
            return self._complete(self._conclude())
        except Exception:
            # Closing the event loop takes a thread. If that fails, the request still counts.
            if self._outcome is None:
                raise
            return self._outcome

    async def _conclude(self) -> Outcome:
        try:
            written, self._outcome = await self._call(), Outcome(Status.SUCCESS)
            with suppress(Invalid):  # An answer need not be meant as a result.
                self._outcome = self._outcome.with_result(written, self._output.mask)
        except Shortage:
            raise
        except Failure as failure:
            self._outcome = failure.outcome
        return self._outcome

    async def _call(self) -> bytes:
        """Returns enough of a successful answer to tell whether it is a result."""
        from oncegate.adapters.outbound.request import request, require_success

        target, params, values = self._target, self._task.params, self._values
        declared, method = self._task.declared_params, target.method.upper()
        try:
            url = urls.filled(target.url, declared, params)
        except InvalidParams as refusal:
            raise Failure(refusal.detail) from None
        headers = {name: values[setting] for name, setting in target.headers.items()}
        headers["Idempotency-Key"] = self._task.execution_id
        query, body = "", "" if target.body is None else values[target.body]
        if target.body is not None or method in ("GET", "HEAD", "DELETE"):
            in_url = urls.params_in(target.url, declared)
            others = {name: to_text(each) for name, each in params.items() if name not in in_url}
            query = urlencode(others, quote_via=quote)
        else:
            body = json.dumps(dict(params), ensure_ascii=False)
        async with request(method, url, headers, query=query, body=body) as answer:
            room, head = MAX_ANSWER, b""
            async for chunk in answer.aiter_bytes():
                self._output.write(chunk[:room])
                head += chunk[: results.MAX_BYTES + 1 - len(head)]
                room -= len(chunk)
                if room < 0:
                    self._output.flush()
                    self._output.note("the answer was cut at 1 MiB")
                    break
        require_success(url, answer)
        return head
