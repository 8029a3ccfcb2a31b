"""Applying a job file or folder of any size: all of it or none, without holding up other writes.

A small change is one transaction. A large one is checked as a whole in a read, recorded in one
commit, and then stored in batches. If its process dies, a worker or the next apply finishes it.
"""

from collections.abc import Mapping, Sequence
from datetime import timedelta

from oncegate.domain.access.principals import LocalPrincipal
from oncegate.domain.errors import Conflict, Invalid, OncegateError
from oncegate.domain.jobs.changes import NO_EFFECTS, Change, Effects
from oncegate.domain.jobs.jobs import PYTHON_SOURCE, Definition
from oncegate.domain.jobs.staged_applies import JobFile, StagedApply, StagedChanges
from oncegate.domain.policy import Policy
from oncegate.domain.runs import output
from oncegate.domain.values import replace
from oncegate.ports.calendar import Calendar
from oncegate.ports.store import Store
from oncegate.ports.transaction import Tx
from oncegate.usecases.jobs import (
    calendar_definitions,
    definitions,
    effects,
    pool_definitions,
    sources,
)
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
    file: JobFile,
    *,
    prune: bool = False,
    dry_run: bool = False,
) -> list[Change]:
    for job in (each for written in file.jobs for each in written.with_inline):
        output.require_allowed(job.name, job.rules.output_limit, policy.max_output_limit)
        if policy.brokered:
            job.require_brokerable()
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
        changes = store.write(_apply_at_once, *arguments, _effects(changes))
    else:
        _apply_in_stages(store, *arguments, changes)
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
    tenant, merged = caller.tenant, sources.plan(tx, caller, source, file, prune)
    try:
        of_pools = pool_definitions.plan(tx, caller, source, file.pools, file.jobs, prune, merged)
        of_calendars = calendar_definitions.plan(tx, caller, source, file, prune, merged)
        of_jobs = definitions.plan(tx, caller, calendar, source, file.jobs, prune, merged)
        plans.check(tx, tenant, source, file.jobs, prune)
        if source != PYTHON_SOURCE:  # Code that is gone cannot run, and must not stop a start-up.
            effects.require_unused(tx, tenant, file.jobs, of_jobs)
    except (Conflict, Invalid) as error:
        raise type(error)(file.with_place(error.detail)) from None
    return (
        effects.added_to(tx, tenant, file.jobs, of_jobs)
        + of_pools
        + of_calendars
        + _of_sources(merged)
    )


def _of_sources(merged: Sequence[str]) -> list[Change]:
    return [Change(name, "merged", kind="source") for name in merged]


def _effects(changes: Sequence[Change]) -> dict[str, Effects]:
    return {each.name: each.effects for each in changes if each.effects != NO_EFFECTS}


def _apply_at_once(
    tx: Tx,
    caller: LocalPrincipal,
    calendar: Calendar,
    source: str,
    file: JobFile,
    prune: bool,
    planned: Mapping[str, Effects],
) -> list[Change]:
    # Lock the pools, so that none is removed while a job is being assigned to it.
    tx.pools.lock(caller.tenant)
    merged = sources.record(tx, caller, source, file, prune)
    of_pools = pool_definitions.plan(tx, caller, source, file.pools, file.jobs, prune)
    pool_definitions.define(tx, caller, source, file.pools)
    of_calendars = calendar_definitions.plan(tx, caller, source, file, prune)
    calendar_definitions.define(tx, caller, calendar, source, file.calendars)
    of_jobs = definitions.apply(tx, caller, calendar, source, file.jobs, prune, planned)
    for name in _names(of_pools, "pool", "pruned"):
        pool_definitions.remove(tx, caller, source, name)
    for name in _names(of_calendars, "calendar", "pruned"):
        calendar_definitions.remove(tx, caller, source, name)
    return of_jobs + of_pools + of_calendars + _of_sources(merged)


def _apply_in_stages(
    store: Store,
    caller: LocalPrincipal,
    calendar: Calendar,
    source: str,
    file: JobFile,
    prune: bool,
    changes: Sequence[Change],
) -> None:
    if all(change.action == "unchanged" for change in changes):
        if file.location is not None:
            store.write(sources.record, caller, source, file, prune)
        return
    named = {each.name: each for each in file.jobs}
    # Each batch is told of the renames that the plan found. They go first, to free their old names.
    changed = [
        replace(named[each.name], renamed_from=each.renamed_from)
        for each in sorted(changes, key=lambda each: each.renamed_from is None)
        if each.kind == "job" and each.action not in ("unchanged", "pruned")
    ]
    content = StagedChanges(
        changed=tuple(changed),
        pruned=_names(changes, "job", "pruned"),
        pruned_pools=_names(changes, "pool", "pruned"),
        pruned_calendars=_names(changes, "calendar", "pruned"),
        effects=_effects(changes),
    )
    staged, sealed = store.read(_prepare, caller, source, content)
    store.write(_record, caller, calendar, staged, sealed, file, prune)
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
    calendar: Calendar,
    staged: StagedApply,
    sealed: tuple[str, bytes],
    file: JobFile,
    prune: bool,
) -> None:
    """Record the apply as under way, and store its pools and calendars before their jobs."""
    if any((each.tenant, each.source) == (staged.tenant, staged.source) for each in _under_way(tx)):
        raise Conflict(f"{staged.source} is being applied by another process; try again.")
    sources.record(tx, caller, staged.source, file, prune)
    pool_definitions.define(tx, caller, staged.source, file.pools)
    calendar_definitions.define(tx, caller, calendar, staged.source, file.calendars)
    tx.staged_applies.add(staged, sealed)


def _carry_out(
    store: Store, calendar: Calendar, staged: StagedApply, content: StagedChanges
) -> list[OncegateError]:
    steps: list[Definition | str] = [*content.changed, *content.pruned]
    refusals = []
    for first in range(0, len(steps), BATCH):
        batch = steps[first : first + BATCH]
        refusals += store.write(_store_batch, calendar, staged, batch, content.effects)
    return refusals + store.write(_finish, staged, content)


def _store_batch(
    tx: Tx,
    calendar: Calendar,
    staged: StagedApply,
    steps: Sequence[Definition | str],
    planned: Mapping[str, Effects],
) -> list[OncegateError]:
    """Store each definition in *steps*, and prune each job name in it. This is idempotent."""
    tx.pools.lock(staged.tenant)
    if not tx.staged_applies.lock(staged.id):
        # Another process has finished this apply, and may have applied a newer file since.
        return []
    caller = LocalPrincipal(staged.tenant, staged.actor)

    def define(jobs: Sequence[Definition]) -> list[OncegateError]:
        try:
            pool_definitions.plan(tx, caller, staged.source, {}, jobs, prune=False)
            calendar_definitions.plan(tx, caller, staged.source, JobFile(jobs), prune=False)
            definitions.apply(tx, caller, calendar, staged.source, jobs, False, planned)
        # Since the check, another file took a name, an `at` time passed or a pool was removed.
        except (Conflict, Invalid) as error:
            return [each for job in jobs for each in define([job])] if jobs[1:] else [error]
        return []

    refusals = define([step for step in steps if isinstance(step, Definition)])
    for name in (step for step in steps if isinstance(step, str)):
        definitions.prune_job(tx, caller, staged.source, name, planned.get(name, NO_EFFECTS))
    return refusals


def _finish(tx: Tx, staged: StagedApply, content: StagedChanges) -> list[OncegateError]:
    """End the apply. Pools and calendars are pruned only now, when its jobs no longer use them."""
    tx.pools.lock(staged.tenant)
    if not tx.staged_applies.lock(staged.id):
        return []
    caller, refusals = LocalPrincipal(staged.tenant, staged.actor), list[OncegateError]()
    removals = [(pool_definitions.remove, name) for name in content.pruned_pools]
    removals += [(calendar_definitions.remove, name) for name in content.pruned_calendars]
    for remove, name in removals:
        try:
            remove(tx, caller, staged.source, name)
        # A job of another file has started to use it since the check.
        except Conflict as error:
            refusals.append(error)
    tx.staged_applies.remove(staged.id)
    return refusals
