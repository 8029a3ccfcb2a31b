"""Turning what a FastAPI handler returns into its response, early enough to store it."""

from collections.abc import Awaitable, Callable
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from oncegate.entrypoints.http.host import internals

Render = Callable[[Request], Awaitable[Response]]

_RESULT = "oncegate.result"
_OPTIONS = (
    "status_code",
    "response_class",
    "response_model",
    "response_model_include",
    "response_model_exclude",
    "response_model_by_alias",
    "response_model_exclude_unset",
    "response_model_exclude_defaults",
    "response_model_exclude_none",
)


class Renderer:
    """FastAPI does the work, on a stand-in route with the options of the real one."""

    def __init__(self, threaded: bool) -> None:
        # FastAPI validates a plain function's result on a thread, as reading it may query an ORM.
        self._endpoint = _give if threaded else _give_async
        self._stand_ins: dict[int, tuple[object, Render]] = {}  # routes cannot be hashed

    async def render(self, result: object, request: Request, draft: Response | None) -> object:
        route = internals.effective_route(request)
        if isinstance(result, Response) or not hasattr(route, "response_model"):
            return result
        if id(route) not in self._stand_ins:
            from fastapi.routing import APIRoute

            options = {name: getattr(route, name) for name in _OPTIONS}
            stand_in = APIRoute("/", self._endpoint, **options)
            self._stand_ins[id(route)] = route, stand_in.get_route_handler()
        return await self._stand_ins[id(route)][1](
            Request({**request.scope, _RESULT: (result, draft)})
        )


def _give(request: Request, response: Response) -> Any:
    result, draft = request.scope[_RESULT]
    if draft is not None:
        response.status_code = draft.status_code
        response.headers.raw.extend(draft.headers.raw)
    return result


async def _give_async(request: Request, response: Response) -> Any:
    return _give(request, response)
