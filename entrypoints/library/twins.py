"""Blocking methods as awaitables. Each runs the blocking one, on a thread."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

B = TypeVar("B")
P = ParamSpec("P")
T = TypeVar("T")


class Async(Generic[B]):
    def __init__(self, blocking: B) -> None:
        self._blocking = blocking


class Twin(Generic[B, P, T]):
    """A method of the blocking object, with its signature and docstring, to be awaited."""

    def __init__(self, method: Callable[Concatenate[B, P], T]) -> None:
        @wraps(method)
        async def twin(part: Async[B], /, *args: P.args, **kwargs: P.kwargs) -> T:
            return await asyncio.to_thread(method, part._blocking, *args, **kwargs)

        self._function: Any = twin

    def __get__(self, part: Async[B], owner: type) -> Callable[P, Coroutine[Any, Any, T]]:
        bound: Callable[P, Coroutine[Any, Any, T]] = self._function.__get__(part, owner)
        return bound
