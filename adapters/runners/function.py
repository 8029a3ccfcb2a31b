"""Python jobs that run in this process, whether named in a job file or decorated.

Nothing can stop a plain function that has begun. An async one runs on the host application's event
loop, or else on the shared one. It is cancelled at its next `await` by a stop, by a kill, and by
the end of its lease. If it blocks or swallows the cancellation, the run lasts until it returns.

The output is what the function returns, or its traceback, and a returned dict is also the result.
What it prints goes to this process's own standard output.
"""

import asyncio
import inspect
import json
import os
import traceback
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Future, wait
from contextlib import suppress

from oncegate.adapters.outbound.outcomes import SUCCESS, Failure
from oncegate.adapters.runners import loops
from oncegate.adapters.runners.cancellable import Cancellable
from oncegate.domain.jobs.params import Argument
from oncegate.domain.jobs.polling import TRY_LATER, TryLater
from oncegate.domain.messages import message
from oncegate.domain.runs import results
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.ports.current import CurrentAttempt, running

_POLL = 0.25


class FunctionRun(Cancellable):
    def __init__(
        self,
        find: Callable[[], Callable[..., object]],
        params: Mapping[str, Argument],
        attempt: CurrentAttempt,
        output: Callable[[bytes], None],
        host_loop: asyncio.AbstractEventLoop | None = None,
    ) -> None:
        self._find = find
        self._params = params
        self._attempt = attempt
        self._output = output
        self._host_loop = host_loop

    def perform(self) -> Outcome:
        pid = os.getpid()
        outcome = self._call()
        if os.getpid() != pid:  # the function forked, and its child must not become a worker
            os._exit(outcome.exit_code or int(outcome.status is not Status.SUCCESS))
        return outcome

    def kill(self) -> None:
        super().kill()
        if task := self._running:
            loops.shared.probe(task.get_loop())

    def _call(self) -> Outcome:
        function = None
        try:
            function = self._find()
            self._require_wanted()
            returned = self._invoke(function)
            if returned is not None:
                self._output(written := _as_output(returned))
                if isinstance(returned, dict):
                    return Outcome(Status.SUCCESS, result=results.parse_if_any(written))
        except Failure as failure:
            return failure.outcome
        except TryLater as request:
            return Outcome(Status.FAILED, _summary(request), TRY_LATER)
        except BaseException as error:
            # A module that exits while it is imported has not run the job, whatever its status.
            if isinstance(error, SystemExit) and function is not None:
                return _exit_outcome(error)
            self._output(_as_output(_traceback(error)))
            return Outcome(Status.FAILED, _summary(error))
        return SUCCESS

    def _invoke(self, function: Callable[..., object]) -> object:
        # An async function's task gets a copy of this thread's context, and so the attempt too.
        token = running.set(self._attempt)
        try:
            returned = function(**self._params)
            if returned is not None and inspect.isawaitable(returned):
                return self._await(returned)
            return returned
        finally:
            running.reset(token)

    def _await(self, work: Awaitable[object]) -> object:
        result: Future[object] = Future()
        while True:
            loop = self._loop()
            asyncio.run_coroutine_threadsafe(self._deliver(work, result), loop)
            while not wait([result], _POLL).done:
                if (self._halted or self._loop() is not loop) and result.cancel():
                    break  # the loop is blocked, and the work has not begun on it
                if loop.is_closed() and not result.done():
                    raise Failure(
                        message("loop_closed", "The application closed the job's event loop.")
                    )
            else:
                return result.result()
            if self._halted and asyncio.iscoroutine(work):
                work.close()
            self._require_wanted()
            result = Future()

    async def _deliver(self, work: Awaitable[object], result: Future[object]) -> None:
        if result.set_running_or_notify_cancel():
            try:
                result.set_result(await self._cancellably(work))
            except BaseException as error:  # `SystemExit` in a task would end the host's loop
                if asyncio.iscoroutine(work):
                    work.close()  # in case it never began
                result.set_exception(error)

    def _loop(self) -> asyncio.AbstractEventLoop:
        host = self._host_loop
        return host if host and host.is_running() else loops.shared.get()


def _exit_outcome(exiting: SystemExit) -> Outcome:
    """The argument of `sys.exit` means what it does to the interpreter."""
    if exiting.code is None or (isinstance(exiting.code, int) and exiting.code == 0):
        return Outcome(Status.SUCCESS, exit_code=0)
    status = exiting.code % 256 if isinstance(exiting.code, int) else 1
    return Outcome(Status.FAILED, _summary(exiting), status or 1)


def _as_output(result: object) -> bytes:
    if inspect.isgenerator(result) or inspect.isasyncgen(result):
        raise Failure(
            message("function_generator", "The function is a generator, so calling it ran nothing.")
        )
    if isinstance(result, bytes):
        return result
    if isinstance(result, dict | list | tuple | bool):
        with suppress(TypeError, ValueError):
            result = json.dumps(result, ensure_ascii=False, default=str)
    return _text(result).encode(errors="backslashreplace")


def _traceback(error: BaseException) -> str:
    """It starts in the job's own code, below the last frame of this runner."""
    start = frame = error.__traceback__
    while frame:
        if frame.tb_frame.f_globals.get("__name__") in (__name__, Cancellable.__module__):
            start = frame.tb_next
        frame = frame.tb_next
    return "".join(traceback.format_exception(None, error, start))


def _summary(error: BaseException) -> str:
    """The type comes first, because an alert shows only what stands before the colon."""
    name, text = type(error).__name__, _text(error)
    return f"{name}: {text}" if text else name


def _text(value: object) -> str:
    try:
        return str(value)
    except Exception:  # a broken `__str__` must not change how the job ended
        return f"<unprintable {type(value).__name__}>"
