"""Defining jobs, and looking at them."""

import secrets
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from oncegate.domain import audit
from oncegate.domain.access import Grant
from oncegate.domain.authorization import Action
from oncegate.domain.errors import Conflict, Damaged, Invalid, JobNotFound
from oncegate.domain.executions import ExecutionSummary
from oncegate.domain.jobs import Definition, Job, reference
from oncegate.domain.messages import message
from oncegate.domain.paging import EVERYTHING, Page, Paging
from oncegate.domain.principals import LocalPrincipal, ServicePrincipal, Staff, covers
from oncegate.domain.rules import Rules
from oncegate.domain.text import MAX_LABEL, nearest
from oncegate.ports.calendar import Calendar
from oncegate.ports.transaction import Tx
from oncegate.usecases.authorization import authorize

NEIGHBOURS = 250
"""How many names on each side of a wrong one are compared with it. Comparing is slow."""


@dataclass(frozen=True, slots=True)
class Change:
    name: str
    action: Literal["created", "updated", "unchanged", "pruned"]
    keys: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class JobSummary:
    """A job with its latest executions, newest first."""

    job: Job
    latest: Sequence[ExecutionSummary]


def plan(
    tx: Tx,
    caller: LocalPrincipal,
    calendar: Calendar,
    source: str,
    definitions: Sequence[Definition],
    prune: bool,
) -> list[Change]:
    """What `apply` would do, or why it would refuse."""
    authorize(tx, caller, Action.DEFINE_JOBS)
    changes = [_change(tx, caller.tenant, calendar, source, each) for each in definitions]
    if prune:
        kept = {definition.name for definition in definitions}
        changes += [
            Change(job.name, "pruned")
            for job in _defined_by(tx, caller.tenant, source)
            if job.name not in kept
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
        stored += _defined_by(tx, caller.tenant, source)
    # A job that another makes from here on is not held. Adding it then fails, and this runs again.
    held = {job.name: job for job in map(tx.jobs.lock, sorted({job.id for job in stored if job}))}
    changes = plan(tx, caller, calendar, source, definitions, prune)
    for change in changes:
        if change.action == "unchanged":
            continue
        if change.action == "pruned":
            old = tx.jobs.lock(find(tx, caller, change.name).id)
            tx.jobs.save(replace(old, pruned=True, next_fire_at=None))
            _record(tx, caller, "job.prune", old, _facts(old), None)
        else:
            _define(tx, caller, calendar, source, held.get(change.name), named[change.name], change)
    return changes


def set_enabled(
    tx: Tx, caller: Staff, calendar: Calendar, name: str | int, enabled: bool
) -> JobSummary:
    caller = authorize(tx, caller, Action.SWITCH_JOBS)
    job = tx.jobs.lock(find(tx, caller, name).id)
    if job.enabled != enabled:
        job = rescheduled(replace(job, enabled=enabled), calendar, tx.now)
        tx.jobs.save(job)
        action = "job.enable" if enabled else "job.disable"
        _record(tx, caller, action, job, {"enabled": not enabled}, {"enabled": enabled})
    return _summary(tx, job, 1)


def find(tx: Tx, asker: Staff, name: str | int, *, pruned_too: bool = False) -> Job:
    """For a caller who is already authorized, and who may be told the nearest name."""
    job = lookup(tx, asker.tenant, name)
    if job and covers(asker, job.name, job.rules.group) and (pruned_too or not job.pruned):
        return job
    wrong = str(name)[:MAX_LABEL]
    meant = nearest(wrong, tx.jobs.names_near(asker.tenant, asker.grant, wrong, NEIGHBOURS))
    if meant is None:
        raise JobNotFound(message("unknown_job", "There is no job %(name)s.", name=repr(wrong)))
    raise JobNotFound(
        message(
            "misspelt_job",
            "There is no job %(name)s; did you mean %(nearest)s?",
            name=repr(wrong),
            nearest=repr(meant),
        )
    )


def lookup(tx: Tx, tenant: str, name: str | int) -> Job | None:
    meant = reference(name)
    return None if meant is None else tx.jobs.get(tenant, meant)


def grant(tx: Tx, asker: Staff, names: Collection[str], groups: Collection[str]) -> Grant:
    """A misspelt job is refused, or a later job of that name would be granted by accident."""
    try:
        return Grant.of((find(tx, asker, name).name for name in names), groups)
    except JobNotFound as error:
        raise Invalid(error.detail) from None


def show(tx: Tx, caller: Staff, name: str | int, latest: int = 1) -> tuple[JobSummary, Definition]:
    caller = authorize(tx, caller, Action.READ_DEFINITIONS)
    job = find(tx, caller, name)
    return _summary(tx, job, latest), tx.jobs.definition(job.revision)


def show_granted(tx: Tx, caller: ServicePrincipal, name: str | int) -> JobSummary:
    caller = authorize(tx, caller, Action.READ_JOBS)
    job = lookup(tx, caller.tenant, name)
    return _summary(tx, caller.grant.require(None if job is None or job.pruned else job), 1)


def page(tx: Tx, caller: Staff | ServicePrincipal, paging: Paging) -> Page[JobSummary]:
    caller = authorize(tx, caller, Action.READ_JOBS)
    return tx.jobs.page(caller.tenant, caller.grant, paging).map(lambda job: _summary(tx, job, 1))


def search(tx: Tx, caller: Staff, text: str, paging: Paging, latest: int) -> Page[JobSummary]:
    caller = authorize(tx, caller, Action.READ_JOBS)
    return tx.jobs.search(caller.tenant, text, paging).map(lambda job: _summary(tx, job, latest))


def first(tx: Tx, caller: Staff, limit: int, within: Grant | None = None) -> Page[Job]:
    """As many as a form can offer. The total is only enough to tell whether there are more."""
    caller = authorize(tx, caller, Action.READ_JOBS)
    return tx.jobs.page(caller.tenant, within, Paging(1, limit, limit))


def names(tx: Tx, caller: Staff) -> list[str]:
    caller = authorize(tx, caller, Action.READ_JOBS)
    return list(tx.jobs.names(caller.tenant).values())


def first_groups(tx: Tx, caller: Staff, limit: int) -> Sequence[str]:
    caller = authorize(tx, caller, Action.READ_JOBS)
    return tx.jobs.groups(caller.tenant, limit)


def next_slot(rules: Rules, calendar: Calendar, after: datetime) -> datetime | None:
    return rules.next_slot(calendar.next, after)


def _defined_by(tx: Tx, tenant: str, source: str) -> list[Job]:
    return [job for job in tx.jobs.page(tenant, None, EVERYTHING).records if job.source == source]


def _change(tx: Tx, tenant: str, calendar: Calendar, source: str, new: Definition) -> Change:
    job, rules = tx.jobs.get(tenant, new.name), new.rules
    if job is not None and job.pruned:
        job = None
    if job is not None and job.source != source:
        raise Conflict(f"The job {new.name!r} is defined by {job.source}; prune it there first.")
    # A one-off that has had its run may stay in its file.
    retimed = job is None or job.rules.timing != rules.timing
    if retimed and (rules.schedules or rules.at) and not next_slot(rules, calendar, tx.now):
        key = "schedule" if rules.schedule else "at"
        raise Invalid(f"{source}: job {new.name!r}, key {key!r}: it lies wholly in the past.")
    if job is None:
        return Change(new.name, "created")
    try:
        keys = new.changes_from(tx.jobs.definition(job.revision))
    except Damaged:
        keys = ("target",)  # applying it again is the way to mend it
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
    job = Job(0, tenant, new.name, source, secrets.randbits(63), new.placement, new.rules)
    if old is None:
        job = tx.jobs.add(rescheduled(job, calendar, tx.now), new)
    else:
        job = replace(job, id=old.id, enabled=old.enabled, last_fired_at=old.last_fired_at)
        if old.pruned or old.rules.timing != job.rules.timing:
            job = rescheduled(job, calendar, tx.now)
        else:
            job = replace(job, next_fire_at=old.next_fire_at, cursor_moved_at=old.cursor_moved_at)
        tx.jobs.save(job, new)
    if old is None or old.pruned:
        _record(tx, caller, "job.create", job, None, _facts(job))
    else:
        _record(tx, caller, "job.update", job, _facts(old), {**_facts(job), "changed": change.keys})


def rescheduled(job: Job, calendar: Calendar, now: datetime) -> Job:
    """The job with its cursor at the first slot after *now*."""
    fires = job.enabled and not job.pruned
    slot = next_slot(job.rules, calendar, now) if fires else None
    return replace(job, next_fire_at=slot, cursor_moved_at=now)


def _summary(tx: Tx, job: Job, latest: int) -> JobSummary:
    return JobSummary(job, tx.executions.latest(job.id, latest))


def _record(
    tx: Tx, caller: Staff, action: str, job: Job, old: audit.Facts | None, new: audit.Facts | None
) -> None:
    tx.audit.add(audit.event(caller, tx.now, action, job.name, old, new, job.id))


def _facts(job: Job) -> audit.Facts:
    return {"source": job.source, "group": job.rules.group, "schedule": job.rules.schedule}
