"""A shop whose orders are taken once and shipped once, however many processes serve it.

gunicorn fastapi_app:app --preload --workers 4 --worker-class uvicorn.workers.UvicornWorker
ONCEGATE_SCOPES=orders:write oncegate tokens create till --scope orders:write
"""

import sqlite3
from contextlib import closing
from typing import Annotated, Any

from fastapi import Depends, FastAPI
from pydantic import BaseModel

from oncegate import Gate, ServicePrincipal

gate = Gate.create(scopes=["orders:write"])
app = FastAPI(lifespan=gate.lifespan)
app.mount("/gate", gate.app)

Till = Annotated[ServicePrincipal, Depends(gate.depends.token("orders:write"))]


def sql(statement: str, *values: object) -> list[Any]:
    """The shop's own database."""
    with closing(sqlite3.connect("shop.db", timeout=30)) as db, db:
        return db.execute(statement, values).fetchall()


sql("CREATE TABLE IF NOT EXISTS orders (id INTEGER PRIMARY KEY, item, account, parcels DEFAULT 0)")


class NewOrder(BaseModel):
    item: str


class Order(NewOrder):
    id: int


@gate.job(group="shop")
def ship(order: int) -> None:
    """Send an order's parcel."""
    sql("UPDATE orders SET parcels = parcels + 1 WHERE id = ?", order)


@app.post("/orders", status_code=201)
@gate.idempotent()
def create_order(order: NewOrder, till: Till) -> Order:
    [(number,)] = sql(
        "INSERT INTO orders (item, account) VALUES (?, ?) RETURNING id", order.item, till.account
    )
    gate.trigger("ship", params={"order": number})
    return Order(id=number, item=order.item)


@app.get("/orders", dependencies=[Depends(gate.depends.admin())])
def list_orders() -> list[Order]:
    return [Order(id=number, item=item) for number, item in sql("SELECT id, item FROM orders")]
