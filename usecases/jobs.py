"""Looking at jobs, and switching them on and off."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from oncegate.domain import audit, filters
from oncegate.domain.access import Grant
from oncegate.domain.authorization import Action
from oncegate.domain.errors import Invalid, JobNotFound
from oncegate.domain.executions import ExecutionSummary
from oncegate.domain.jobs import Definition, Job, reference
from oncegate.domain.messages import message
from oncegate.domain.paging import Page, Paging
from oncegate.domain.principals import ServicePrincipal, Staff, covers
from oncegate.domain.rules import Rules
from oncegate.domain.text import MAX_LABEL, nearest
from oncegate.ports.calendar import Calendar
from oncegate.ports.store import urgent, uses_reserve
from oncegate.ports.transaction import Tx
from oncegate.usecases import progress
from oncegate.usecases.authorization import authorize

NEIGHBOURS = 250
"""How many names on each side of a wrong one are compared with it. Comparing is slow."""


@dataclass(frozen=True, slots=True)
class JobSummary:
    """A job with its latest executions, newest first."""

    job: Job
    latest: Sequence[ExecutionSummary]


@urgent
@uses_reserve
def set_enabled(
    tx: Tx, caller: Staff, calendar: Calendar, name: str | int, enabled: bool
) -> JobSummary:
    caller = authorize(tx, caller, Action.SWITCH_JOBS)
    job = tx.jobs.lock(find(tx, caller, name).id)
    if job.enabled != enabled:
        job = rescheduled(replace(job, enabled=enabled), calendar, tx.now)
        tx.jobs.save(job)
        action = "job.enable" if enabled else "job.disable"
        record(tx, caller, action, job, {"enabled": not enabled}, {"enabled": enabled})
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


def narrowed_grant(tx: Tx, asker: Staff, name: str | int | None) -> Grant | None:
    """The jobs whose history a list shows: the one that is named, or else all of the asker's."""
    if name is None:
        return asker.grant
    return Grant.of([find(tx, asker, name, pruned_too=True).name], [])


def show(tx: Tx, caller: Staff, name: str | int, latest: int = 1) -> tuple[JobSummary, Definition]:
    caller = authorize(tx, caller, Action.READ_DEFINITIONS)
    job = find(tx, caller, name)
    return _summary(tx, job, latest), progress.definition_for(tx, caller, job.revision)


def show_granted(tx: Tx, caller: ServicePrincipal, name: str | int) -> JobSummary:
    caller = authorize(tx, caller, Action.READ_JOBS)
    job = lookup(tx, caller.tenant, name)
    return _summary(tx, caller.grant.require(None if job is None or job.pruned else job), 1)


def page(
    tx: Tx,
    caller: Staff | ServicePrincipal,
    paging: Paging,
    where: filters.Jobs = filters.Jobs(),
    latest: int = 1,
) -> Page[JobSummary]:
    caller = authorize(tx, caller, Action.READ_JOBS)
    found = tx.jobs.page(caller.tenant, caller.grant, paging, where)
    return found.map(lambda job: _summary(tx, job, latest))


def first(tx: Tx, caller: Staff, limit: int, within: Grant | None = None) -> Page[Job]:
    """As many as a form can offer. The total is only enough to tell whether there are more.

    *within* narrows the list for a caller who has no grant of their own.
    """
    caller = authorize(tx, caller, Action.READ_JOBS)
    return tx.jobs.page(caller.tenant, caller.grant or within, Paging(1, limit, limit))


def names(tx: Tx, caller: Staff) -> list[str]:
    caller = authorize(tx, caller, Action.READ_JOBS)
    return list(tx.jobs.names(caller.tenant, caller.grant).values())


def first_groups(tx: Tx, caller: Staff, limit: int) -> Sequence[str]:
    caller = authorize(tx, caller, Action.READ_JOBS)
    return tx.jobs.groups(caller.tenant, limit, caller.grant)


def next_slot(rules: Rules, calendar: Calendar, after: datetime) -> datetime | None:
    return rules.next_slot(calendar.next, after)


def rescheduled(job: Job, calendar: Calendar, now: datetime) -> Job:
    """The job with its cursor at the first slot after *now*."""
    fires = job.enabled and not job.pruned
    slot = next_slot(job.rules, calendar, now) if fires else None
    return replace(job, next_fire_at=slot, cursor_moved_at=now)


def _summary(tx: Tx, job: Job, latest: int) -> JobSummary:
    return JobSummary(job, tx.executions.latest(job.id, latest))


def record(
    tx: Tx, actor: Staff, action: str, job: Job, old: audit.Facts | None, new: audit.Facts | None
) -> None:
    tx.audit.add(audit.event(actor, tx.now, action, job.name, old, new, job.id))
