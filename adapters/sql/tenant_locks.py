"""A tenant's lock on PostgreSQL, taken so that waiting for it cannot deadlock.

A transaction waits for it only while it holds no row and no later tenant's lock. One that finds
out too late that it needs the lock takes it if it is free, and otherwise starts over with it.
"""

from sqlalchemy import Boolean, and_, bindparam, case, func, select

from oncegate.adapters.sql.statements import Connection, Statement, arg

# Advisory locks are shared by a whole database, in which each schema may hold a gate.
_GATE = func.hashtext(func.concat("oncegate pools in ", func.current_schema()))
_KEY = _GATE, func.hashtext(arg("tenant"))
# A transaction gets its id when it first writes or locks a row.
_MAY_WAIT = and_(bindparam("in_order", None, Boolean), func.txid_current_if_assigned().is_(None))
_LOCK = Statement(
    select(
        case(
            (_MAY_WAIT, func.pg_advisory_xact_lock(*_KEY).is_not(None)),
            else_=func.pg_try_advisory_xact_lock(*_KEY),
        )
    ),
    waits=True,
)


class StartOver(BaseException):  # It must get past a body's `except Exception`.
    def __init__(self, tenants: list[str]) -> None:
        self.tenants = tenants
        """Those to lock first, in this order."""


def lock(db: Connection, tenant: str) -> None:
    held = db.tenants_locked
    if tenant in held:
        return
    [taken] = db.column(_LOCK, tenant=tenant, in_order=all(each < tenant for each in held))
    if not taken:
        raise StartOver(sorted({*held, tenant}))
    held.add(tenant)
