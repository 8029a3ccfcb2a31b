"""A shop that guards its own routes with Oncegate.

uvicorn starlette_app:app
ONCEGATE_SCOPES=orders:write oncegate tokens create till --scope orders:write
"""

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Mount, Route

from oncegate import Gate

gate = Gate.create(scopes=["orders:write"])
orders: list[dict[str, object]] = []


@gate.job(group="shop", schedule="0 9 * * *")
def count_orders() -> str:
    """Count the orders so far."""
    return f"orders: {len(orders)}"


@gate.require_token("orders:write")
@gate.idempotent()
async def create_order(request: Request) -> JSONResponse:
    if not (item := request.query_params.get("item")):
        raise HTTPException(400, "Name an item.")
    order = {"id": len(orders) + 1, "item": item, "by": request.state.principal.account}
    orders.append(order)
    return JSONResponse(order, 201)


@gate.require_admin
async def list_orders(request: Request) -> JSONResponse:
    return JSONResponse(orders)


app = Starlette(
    routes=[
        Route("/orders", create_order, methods=["POST"]),
        Route("/orders", list_orders),
        Mount("/gate", gate.app),  # admins sign in at /gate/login
    ],
    lifespan=gate.lifespan,
)
