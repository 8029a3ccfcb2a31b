"""HTTP jobs.

A timeout, a cancellation or the end of the lease drops the connection at once, whether the request
is connecting, waiting or reading. It cannot recall what the other side has received, which may
carry on; every attempt sends the same `Idempotency-Key`, so that it can tell.
"""

import json
from collections.abc import Callable
from urllib.parse import quote, urlencode

from oncegate.adapters.outbound.environment import reveal
from oncegate.adapters.outbound.outcomes import SUCCESS, Failure
from oncegate.adapters.runners.cancellable import Cancellable
from oncegate.domain.executions import Outcome, Status
from oncegate.domain.params import to_text
from oncegate.domain.targets import Http
from oncegate.ports.runner import Task

MAX_ANSWER = 1 << 20
"""Bytes read of an answer, counted after decompression."""

_CUT = b"\n[oncegate: the answer was cut at 1 MiB]\n"


class HttpRun(Cancellable):
    def __init__(self, task: Task, target: Http, output: Callable[[bytes], None]) -> None:
        self._task = task
        self._target = target
        self._output = output

    def perform(self) -> Outcome:
        try:
            self._complete(self._call())
        except Failure as failure:
            return failure.outcome
        except Exception as error:
            return Outcome(Status.FAILED, f"The request could not be made: {type(error).__name__}.")
        return SUCCESS

    async def _call(self) -> None:
        from oncegate.adapters.outbound.request import request, require_success

        url, method, params = self._target.url, self._target.method.upper(), self._task.params
        headers = {name: reveal(setting) for name, setting in self._target.headers.items()}
        headers["Idempotency-Key"] = self._task.execution_id
        query = body = ""
        if method in ("GET", "HEAD", "DELETE"):
            query = urlencode({name: to_text(params[name]) for name in params}, quote_via=quote)
        else:
            body = json.dumps(dict(params), ensure_ascii=False)
        async with request(method, url, headers, query=query, body=body) as answer:
            room = MAX_ANSWER
            async for chunk in answer.aiter_bytes():
                self._output(chunk[:room])
                room -= len(chunk)
                if room < 0:
                    self._output(_CUT)
                    break
        require_success(url, answer)
