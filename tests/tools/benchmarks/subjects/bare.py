"""The yardstick: a Starlette route that does nothing."""

from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route


async def answer(request):
    return JSONResponse({"ok": True})


app = Starlette(routes=[Route("/", answer, methods=["GET", "POST"])])
