"""Applying a job file of any size: all of it or none of it, without holding up other writes.

A small change is one transaction. A large one is checked as a whole in a read, recorded in one
commit, and then stored in batches. If its process dies, a worker or the next apply finishes it.
"""

from collections.abc import Mapping, Sequence
from datetime import timedelta

from oncegate.domain.access.principals import LocalPrincipal
from oncegate.domain.errors import Conflict, Invalid, OncegateError
from oncegate.domain.jobs.jobs import Definition
from oncegate.domain.jobs.staged_applies import JobFile, StagedApply, StagedChanges
from oncegate.domain.policy import Policy
from oncegate.domain.runs import output
from oncegate.domain.values import replace
from oncegate.ports.calendar import Calendar
from oncegate.ports.store import Store
from oncegate.ports.transaction import Tx
from oncegate.usecases.jobs import definitions, pool_definitions
from oncegate.usecases.jobs.definitions import Change
from oncegate.usecases.runs import reviews
from oncegate.usecases.workflows import plans

BATCH = 100
ABANDONED_AFTER = timedelta(minutes=1)


def apply(
    store: Store,
    caller: LocalPrincipal,
    calendar: Calendar,
    policy: Policy,
    source: str,
    wanted: Sequence[Definition],
    *,
    pool_sizes: Mapping[str, int] | None = None,
    prune: bool = False,
    dry_run: bool = False,
) -> list[Change]:
    for job in wanted:
        output.require_allowed(job.name, job.rules.output_limit, policy.max_output_limit)
        if policy.brokered:
            job.require_brokerable()
    file = JobFile(wanted, pool_sizes or {})
    arguments = caller, calendar, source, file, prune
    if dry_run:
        return store.read(_plan, *arguments)
    for earlier in store.read(_under_way):
        if (earlier.tenant, earlier.source) == (caller.tenant, source):
            resume(store, calendar, earlier)
    # Finish pending reviews first, or redefining a pruned job would revive the executions that its
    # prune has not cancelled yet.
    reviews.finish(store, caller.tenant)
    changes = store.read(_plan, *arguments)
    if len(changes) <= BATCH:
        counted = {replace(each, cancels=0): each for each in changes}
        changes = [counted.get(each, each) for each in store.write(_apply_at_once, *arguments)]
    elif any(change.action != "unchanged" for change in changes):
        _apply_in_stages(store, caller, calendar, source, file, changes)
    reviews.finish(store, caller.tenant)
    return changes


def abandoned(tx: Tx) -> Sequence[StagedApply]:
    """Return the applies that have been unfinished for `ABANDONED_AFTER`.

    One of them may only be slow, which is harmless: two processes can safely finish the same apply.
    """
    return [each for each in _under_way(tx) if abs(tx.now - each.started_at) >= ABANDONED_AFTER]


def resume(store: Store, calendar: Calendar, staged: StagedApply) -> Sequence[OncegateError]:
    """Finish an interrupted apply.

    Returns the errors of definitions that can no longer be applied.
    """
    content = store.read(lambda tx: tx.staged_applies.content(staged.id))
    return _carry_out(store, calendar, staged, content) if content else []


def _plan(
    tx: Tx, caller: LocalPrincipal, calendar: Calendar, source: str, file: JobFile, prune: bool
) -> list[Change]:
    of_pools = pool_definitions.plan(tx, caller, source, file.pools, file.jobs, prune)
    plans.check(tx, caller.tenant, source, file.jobs, prune)
    of_jobs = definitions.plan(tx, caller, calendar, source, file.jobs, prune)
    return [_with_cancels(tx, caller.tenant, each) for each in of_jobs] + of_pools


def _with_cancels(tx: Tx, tenant: str, change: Change) -> Change:
    job = tx.jobs.get(tenant, change.name) if change.action == "pruned" else None
    return change if job is None else replace(change, cancels=tx.waiting_runs.count(job.id))


def _apply_at_once(
    tx: Tx, caller: LocalPrincipal, calendar: Calendar, source: str, file: JobFile, prune: bool
) -> list[Change]:
    # Lock the pools, so that none is removed while a job is being assigned to it.
    tx.pools.lock(caller.tenant)
    of_pools = pool_definitions.plan(tx, caller, source, file.pools, file.jobs, prune)
    pool_definitions.define(tx, caller, source, file.pools)
    of_jobs = definitions.apply(tx, caller, calendar, source, file.jobs, prune)
    for name in _names(of_pools, "pool", "pruned"):
        pool_definitions.remove(tx, caller, source, name)
    return of_jobs + of_pools


def _apply_in_stages(
    store: Store,
    caller: LocalPrincipal,
    calendar: Calendar,
    source: str,
    file: JobFile,
    changes: Sequence[Change],
) -> None:
    changed = set(_names(changes, "job", "created", "updated"))
    content = StagedChanges(
        changed=tuple(each for each in file.jobs if each.name in changed),
        pruned=_names(changes, "job", "pruned"),
        pruned_pools=_names(changes, "pool", "pruned"),
    )
    staged, sealed = store.read(_prepare, caller, source, content)
    store.write(_record, caller, staged, sealed, file.pools)
    if refusals := _carry_out(store, calendar, staged, content):
        raise Conflict(f"The file was applied, except for one part: {refusals[0]}")


def _names(changes: Sequence[Change], kind: str, *actions: str) -> tuple[str, ...]:
    return tuple(each.name for each in changes if each.kind == kind and each.action in actions)


def _under_way(tx: Tx) -> Sequence[StagedApply]:
    return tx.staged_applies.all()


def _prepare(
    tx: Tx, caller: LocalPrincipal, source: str, content: StagedChanges
) -> tuple[StagedApply, tuple[str, bytes]]:
    staged = StagedApply(tx.random(16).hex(), caller.tenant, source, caller.actor, tx.now)
    return staged, tx.staged_applies.seal(staged, content)


def _record(
    tx: Tx,
    caller: LocalPrincipal,
    staged: StagedApply,
    sealed: tuple[str, bytes],
    pool_sizes: Mapping[str, int],
) -> None:
    """Record the apply as under way, and store its pools before any job that uses them."""
    if any((each.tenant, each.source) == (staged.tenant, staged.source) for each in _under_way(tx)):
        raise Conflict(f"{staged.source} is being applied by another process; try again.")
    pool_definitions.define(tx, caller, staged.source, pool_sizes)
    tx.staged_applies.add(staged, sealed)


def _carry_out(
    store: Store, calendar: Calendar, staged: StagedApply, content: StagedChanges
) -> list[OncegateError]:
    steps: list[Definition | str] = [*content.changed, *content.pruned]
    refusals = []
    for first in range(0, len(steps), BATCH):
        refusals += store.write(_store_batch, calendar, staged, steps[first : first + BATCH])
    return refusals + store.write(_finish, staged, content.pruned_pools)


def _store_batch(
    tx: Tx, calendar: Calendar, staged: StagedApply, steps: Sequence[Definition | str]
) -> list[OncegateError]:
    """Store each definition in *steps*, and prune each job name in it. This is idempotent."""
    tx.pools.lock(staged.tenant)
    if not tx.staged_applies.lock(staged.id):
        # Another process has finished this apply, and may have applied a newer file since.
        return []
    caller, refusals = LocalPrincipal(staged.tenant, staged.actor), list[OncegateError]()
    for step in steps:
        try:
            if isinstance(step, str):
                definitions.prune_job(tx, caller, staged.source, step)
            else:
                if step.rules.pool is not None:
                    pool_definitions.plan(tx, caller, staged.source, {}, [step], prune=False)
                definitions.apply(tx, caller, calendar, staged.source, [step], prune=False)
        # Since the check, another file took its name, its `at` time passed or its pool was removed.
        except (Conflict, Invalid) as error:
            refusals.append(error)
    return refusals


def _finish(tx: Tx, staged: StagedApply, pruned_pools: Sequence[str]) -> list[OncegateError]:
    """End the apply. Its pruned pools are removed only now, when its jobs no longer use them."""
    tx.pools.lock(staged.tenant)
    if not tx.staged_applies.lock(staged.id):
        return []
    caller, refusals = LocalPrincipal(staged.tenant, staged.actor), list[OncegateError]()
    for name in pruned_pools:
        try:
            pool_definitions.remove(tx, caller, staged.source, name)
        # A job of another file has started to use the pool since the check.
        except Conflict as error:
            refusals.append(error)
    tx.staged_applies.remove(staged.id)
    return refusals
