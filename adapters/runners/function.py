"""Python jobs, whether named in a job file or decorated. They run inside the worker's process.

A timeout or a cancellation cannot stop a synchronous function that has begun: it runs until it
returns. An async one has a loop of its own and is cancelled at its next `await`, and once more
when the worker loses patience. The lease running out cancels it too. If it blocks, swallows the
cancellation or waits on a thread, the run lasts until that is over.

The output is what the function returns, or its traceback. What it prints goes to the worker's own
standard output.
"""

import inspect
import json
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress

from oncegate.adapters.outbound.outcomes import SUCCESS, Failure
from oncegate.adapters.runners.cancellable import Cancellable
from oncegate.domain.executions import Outcome, Status
from oncegate.domain.params import Value


class FunctionRun(Cancellable):
    def __init__(
        self,
        find: Callable[[], Callable[..., object]],
        params: Mapping[str, Value],
        output: Callable[[bytes], None],
    ) -> None:
        self._find = find
        self._params = params
        self._output = output

    def perform(self) -> Outcome:
        try:
            function = self._find()
            self._require_wanted()
            result = function(**self._params)
            if result is not None and inspect.isawaitable(result):
                result = self._complete(result)
            if result is not None:
                self._output(_shown(result))
        except Failure as failure:
            return failure.outcome
        except BaseException as error:  # `sys.exit()` in a job must not end the worker's thread
            below_here = error.__traceback__ and error.__traceback__.tb_next
            self._output(_shown("".join(traceback.format_exception(None, error, below_here))))
            return Outcome(Status.FAILED, _summary(error))
        return SUCCESS


def _shown(result: object) -> bytes:
    if inspect.isgenerator(result) or inspect.isasyncgen(result):
        raise Failure("The function is a generator, so calling it ran nothing.")
    if isinstance(result, bytes):
        return result
    if isinstance(result, dict | list | tuple | bool):
        with suppress(TypeError, ValueError):
            result = json.dumps(result, ensure_ascii=False, default=str)
    return _text(result).encode(errors="backslashreplace")


def _summary(error: BaseException) -> str:
    name, message = type(error).__name__, _text(error)
    return f"{name}: {message}" if message else name


def _text(value: object) -> str:
    try:
        return str(value)
    except Exception:  # a broken `__str__` must not change how the job ended
        return f"<unprintable {type(value).__name__}>"
