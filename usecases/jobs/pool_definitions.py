"""Storing the pools of a job file. A pool belongs to that file, and any job of its tenant may use
it.
"""

from collections.abc import Collection, Mapping, Sequence

from oncegate.domain.access import audit
from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import LocalPrincipal
from oncegate.domain.errors import Conflict
from oncegate.domain.jobs.changes import Change
from oncegate.domain.jobs.differences import Difference
from oncegate.domain.jobs.jobs import PYTHON_SOURCE, Definition
from oncegate.domain.jobs.pools import Pool, UnknownPool
from oncegate.domain.text import nearest
from oncegate.domain.values import replace
from oncegate.ports.transaction import Tx
from oncegate.usecases.access.authorization import authorize
from oncegate.usecases.jobs import inline_steps
from oncegate.usecases.queue import pools


def plan(
    tx: Tx,
    caller: LocalPrincipal,
    source: str,
    sizes: Mapping[str, int],
    jobs: Sequence[Definition],
    prune: bool,
    merged: Collection[str] = (),
) -> list[Change]:
    """Return the changes that a file would make to pools, or raise if it must be refused."""
    authorize(tx, caller, Action.DEFINE_JOBS)
    jobs = [each for job in jobs for each in job.with_inline]
    stored = {
        pool.name: replace(pool, source=source) if pool.source in merged else pool
        for pool in tx.pools.of(caller.tenant)
    }
    changes = [_change(source, name, size, stored.get(name)) for name, size in sizes.items()]
    own = (pool.name for pool in stored.values() if pool.source == source)
    pruned = [name for name in own if prune and name not in sizes]
    for name in pruned:
        elsewhere = _users(tx, caller.tenant, name)
        users = [job.name for job in jobs if job.rules.pool == name]
        _require_unused(
            name, users + [job for job in elsewhere if elsewhere[job] not in (source, *merged)]
        )
    _require_known(source, jobs, {*stored, *sizes})
    return changes + [Change(name, "pruned", kind="pool") for name in pruned]


def define(tx: Tx, caller: LocalPrincipal, source: str, sizes: Mapping[str, int]) -> None:
    """Create or resize pools.

    Shrinking a pool stops no running attempt, and only delays new ones.
    """
    authorize(tx, caller, Action.DEFINE_JOBS)
    for name, size in sizes.items():
        tx.pools.lock(caller.tenant)
        old = tx.pools.get(caller.tenant, name)
        if _change(source, name, size, old).action == "unchanged":
            continue
        if old is None:
            tx.pools.add(new := Pool(caller.tenant, name, source, size))
        else:
            tx.pools.save(new := replace(old, size=size))
        _record(tx, caller, "pool.update" if old else "pool.create", name, old, new)
        pools.announce_room(tx, caller.tenant, name)


def remove(tx: Tx, caller: LocalPrincipal, source: str, name: str) -> None:
    """Remove the pool, if *source* still defines it."""
    authorize(tx, caller, Action.DEFINE_JOBS)
    tx.pools.lock(caller.tenant)
    old = tx.pools.get(caller.tenant, name)
    if old is not None and old.source == source:
        _require_unused(name, list(_users(tx, caller.tenant, name)))
        tx.pools.remove(caller.tenant, name)
        _record(tx, caller, "pool.prune", name, old, None)


def _change(source: str, name: str, size: int, old: Pool | None) -> Change:
    if old is None:
        return Change(name, "created", kind="pool")
    if old.source != source:
        raise Conflict(
            f"The pool {name!r} is defined by {old.source}. The jobs of this file can use it "
            "without defining it again."
        )
    if old.size == size:
        return Change(name, "unchanged", kind="pool")
    return Change(name, "updated", ("size",), "pool", (Difference("size", old.size, size),))


def _require_known(source: str, jobs: Sequence[Definition], known: Collection[str]) -> None:
    for job in jobs:
        if (name := job.rules.pool) is None or name in known:
            continue
        if meant := nearest(name, known):
            advice = f"did you mean {meant!r}?"
        elif source == PYTHON_SOURCE:
            advice = "define it under [pools] in a job file, and apply that file first."
        else:
            advice = "give it a size under [pools]."
        raise UnknownPool(f"The job {job.name!r} names the unknown pool {name!r}; {advice}")


def _users(tx: Tx, tenant: str, pool: str) -> dict[str, str]:
    """The source of each job that uses the pool, by the job's name."""
    found = tx.pools.users(tenant, pool).items()
    return {job: source for job, source in found if not inline_steps.was_removed(tx, tenant, job)}


def _require_unused(name: str, users: Sequence[str]) -> None:
    if users:
        raise Conflict(f"The pool {name!r} cannot be removed while the job {users[0]!r} uses it.")


def _record(
    tx: Tx, actor: LocalPrincipal, action: str, name: str, old: Pool | None, new: Pool | None
) -> None:
    tx.audit.add(audit.event(actor, tx.now, action, name, _facts(old), _facts(new)))


def _facts(pool: Pool | None) -> audit.Facts | None:
    return None if pool is None else {"source": pool.source, "size": pool.size}
