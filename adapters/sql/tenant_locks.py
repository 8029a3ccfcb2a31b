"""A tenant's lock on PostgreSQL, taken so that waiting for it cannot deadlock.

A transaction waits for it only while it holds no row and no later tenant's lock. One that finds
out too late that it needs the lock takes it if it is free, and otherwise starts over with it.
After `try_locks` it starts over without the lock, and leaves that tenant's work out.
"""

from collections.abc import Iterable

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
    held, busy = db.tenants_locked, db.tenants_busy
    if busy is not None and tenant not in busy:
        if not _take(db, tenant, may_wait=False):
            busy.add(tenant)
            raise StartOver([])
    elif not _take(db, tenant, may_wait=all(each < tenant for each in held)):
        raise StartOver(sorted({*held, tenant}))


def try_locks(db: Connection, tenants: Iterable[str]) -> frozenset[str]:
    busy = db.tenants_busy = db.tenants_busy or set()
    busy.update([each for each in {*tenants} - busy if not _take(db, each, may_wait=False)])
    return frozenset(busy - db.tenants_locked)


def _take(db: Connection, tenant: str, *, may_wait: bool) -> bool:
    if tenant in db.tenants_locked or db.column(_LOCK, tenant=tenant, in_order=may_wait)[0]:
        db.tenants_locked.add(tenant)
    return tenant in db.tenants_locked
