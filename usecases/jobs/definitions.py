"""Storing job definitions, in one transaction."""

from collections.abc import Sequence
from typing import Literal

from oncegate.domain.access import audit
from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import LocalPrincipal
from oncegate.domain.errors import Conflict, Damaged, Invalid
from oncegate.domain.jobs.jobs import Definition, Job
from oncegate.domain.values import Frozen, replace
from oncegate.ports.calendar import Calendar
from oncegate.ports.transaction import Tx
from oncegate.usecases.access.authorization import authorize
from oncegate.usecases.jobs import jobs
from oncegate.usecases.runs import reviews


class Change(Frozen):
    name: str
    action: Literal["created", "updated", "unchanged", "pruned"]
    keys: tuple[str, ...] = ()
    kind: Literal["job", "pool"] = "job"
    cancels: int = 0
    """How many waiting executions a prune cancels."""


def plan(
    tx: Tx,
    caller: LocalPrincipal,
    calendar: Calendar,
    source: str,
    definitions: Sequence[Definition],
    prune: bool,
) -> list[Change]:
    """Return the changes that `apply` would make, or raise the error that it would raise."""
    authorize(tx, caller, Action.DEFINE_JOBS)
    changes = [_change(tx, caller.tenant, calendar, source, each) for each in definitions]
    if prune:
        kept = {definition.name for definition in definitions}
        changes += [
            Change(name, "pruned")
            for name in tx.jobs.defined_by(caller.tenant, source)
            if name not in kept
        ]
    return changes


def apply(
    tx: Tx,
    caller: LocalPrincipal,
    calendar: Calendar,
    source: str,
    definitions: Sequence[Definition],
    prune: bool,
) -> list[Change]:
    named = {definition.name: definition for definition in definitions}
    stored = [tx.jobs.get(caller.tenant, name) for name in named]
    if prune:
        stored += [
            tx.jobs.get(caller.tenant, name) for name in tx.jobs.defined_by(caller.tenant, source)
        ]
    # A job that another transaction creates after this point is not locked. Inserting it then fails
    # on its unique name, and the store runs this transaction again.
    held = {job.name: job for job in map(tx.jobs.lock, sorted({job.id for job in stored if job}))}
    changes = plan(tx, caller, calendar, source, definitions, prune)
    for change in changes:
        if change.action == "unchanged":
            continue
        if change.action == "pruned":
            prune_job(tx, caller, source, change.name)
        else:
            _define(tx, caller, calendar, source, held.get(change.name), named[change.name], change)
    return changes


def prune_job(tx: Tx, caller: LocalPrincipal, source: str, name: str) -> None:
    """Remove the job, if *source* still defines it."""
    authorize(tx, caller, Action.DEFINE_JOBS)
    seen = tx.jobs.get(caller.tenant, name)
    old = seen and tx.jobs.lock(seen.id)
    if old and old.source == source and not old.pruned:
        tx.jobs.save(replace(old, pruned=True, next_fire_at=None))
        tx.waiting_runs.request_review(old.id)
        jobs.record(tx, caller, "job.prune", old, _facts(old), None)


def _change(tx: Tx, tenant: str, calendar: Calendar, source: str, new: Definition) -> Change:
    job, rules = tx.jobs.get(tenant, new.name), new.rules
    if job is not None and job.pruned:
        job = None
    if job is not None and job.source != source:
        raise Conflict(f"The job {new.name!r} is defined by {job.source}; prune it there first.")
    # Refuse a schedule that never fires only if it is new, so a past one-off job may stay in its
    # file.
    retimed = job is None or job.rules.timing != rules.timing
    if retimed and (rules.schedules or rules.at) and not jobs.next_slot(rules, calendar, tx.now):
        key = "schedule" if rules.schedule else "at"
        raise Invalid(f"{source}: job {new.name!r}, key {key!r}: it has no future run time.")
    if job is None:
        return Change(new.name, "created")
    try:
        keys = new.changes_from(tx.jobs.definition(job.revision))
    except Damaged:
        keys = ("target",)  # Treat it as changed, so that applying the job again repairs it.
    return Change(new.name, "updated" if keys else "unchanged", keys)


def _define(
    tx: Tx,
    caller: LocalPrincipal,
    calendar: Calendar,
    source: str,
    old: Job | None,
    new: Definition,
    change: Change,
) -> None:
    tenant = caller.tenant
    job = Job(
        0, tenant, new.name, source, int.from_bytes(tx.random(8)) >> 1, new.placement, new.rules
    )
    if old is None:
        job = tx.jobs.add(jobs.rescheduled(job, calendar, tx.now), new)
    else:
        job = replace(job, id=old.id, enabled=old.enabled, last_fired_at=old.last_fired_at)
        if old.pruned or old.rules.timing != job.rules.timing:
            job = jobs.rescheduled(job, calendar, tx.now)
        else:
            job = replace(job, next_fire_at=old.next_fire_at, cursor_moved_at=old.cursor_moved_at)
        tx.jobs.save(job, new)
        if any(getattr(old.rules, key) != getattr(job.rules, key) for key in reviews.LIMITS):
            tx.waiting_runs.request_review(job.id)
    if old is None or old.pruned:
        jobs.record(tx, caller, "job.create", job, None, _facts(job))
    else:
        jobs.record(
            tx, caller, "job.update", job, _facts(old), {**_facts(job), "changed": change.keys}
        )


def _facts(job: Job) -> audit.Facts:
    return {"source": job.source, "group": job.rules.group, "schedule": job.rules.schedule}
