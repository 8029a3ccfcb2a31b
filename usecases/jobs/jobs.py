"""Looking at jobs and their metrics, and switching them on and off."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from functools import partial

from oncegate.domain import filters
from oncegate.domain.access import audit
from oncegate.domain.access.authorization import Action
from oncegate.domain.access.grants import Grant, remarks_on_groups
from oncegate.domain.access.principals import ServicePrincipal, Staff
from oncegate.domain.jobs import inline
from oncegate.domain.jobs.calendars import ClosedDays, Closures, Timetable
from oncegate.domain.jobs.jobs import Definition, Job
from oncegate.domain.jobs.rules import Rules
from oncegate.domain.messages import Message
from oncegate.domain.paging import MOST, Page, Paging
from oncegate.domain.runs.executions import ExecutionSummary
from oncegate.domain.runs.resources import Resources
from oncegate.domain.runs.totals import Figures
from oncegate.domain.values import Frozen, replace
from oncegate.ports.calendar import Calendar
from oncegate.ports.store import urgent, uses_reserve
from oncegate.ports.transaction import Tx
from oncegate.usecases.access import startable_jobs
from oncegate.usecases.access.authorization import authorize
from oncegate.usecases.access.granted_jobs import find, lookup
from oncegate.usecases.queue import parameters
from oncegate.usecases.workflows import progress


class JobSummary(Frozen):
    """A job with its latest executions, newest first."""

    job: Job
    latest: Sequence[ExecutionSummary]
    closed_days: ClosedDays | None = None
    """Those of its calendar. Only `show` reads them."""
    resources: Mapping[str, Resources] = {}
    """What those executions used, by id. Only `show` reads this."""


@urgent
@uses_reserve
def set_enabled(
    tx: Tx, caller: Staff, calendar: Calendar, name: str | int, enabled: bool
) -> JobSummary:
    caller = authorize(tx, caller, Action.SWITCH_JOBS)
    job = tx.jobs.lock(find(tx, caller, name).id)
    if job.enabled != enabled:
        job = rescheduled(tx, replace(job, enabled=enabled), calendar)
        tx.jobs.save(job)
        action = "job.enable" if enabled else "job.disable"
        record(tx, caller, action, job, {"enabled": not enabled}, {"enabled": enabled})
    return _summary(tx, job, 1)


def show(tx: Tx, caller: Staff, name: str | int, latest: int = 1) -> tuple[JobSummary, Definition]:
    caller = authorize(tx, caller, Action.READ_DEFINITIONS)
    job = parameters.with_choices(tx, caller, find(tx, caller, name))
    resources = tx.executions.latest_resources(job.id, latest)
    summary = replace(
        _summary(tx, job, latest), resources=resources, closed_days=closed_days(tx, job)
    )
    return summary, progress.definition_for(tx, caller, job.revision)


def show_granted(tx: Tx, caller: ServicePrincipal, name: str | int) -> JobSummary:
    caller = authorize(tx, caller, Action.READ_JOBS)
    job = lookup(tx, caller.tenant, name)
    job = caller.grant.require(None if job is None or job.pruned else job)
    return _summary(tx, parameters.with_choices(tx, caller, job), 1)


def page(
    tx: Tx,
    caller: Staff | ServicePrincipal,
    paging: Paging,
    where: filters.Jobs = filters.Jobs(),
    latest: int = 1,
) -> Page[JobSummary]:
    caller = authorize(tx, caller, Action.READ_JOBS)
    found = tx.jobs.page(caller.tenant, caller.grant, paging, where)
    if isinstance(caller, ServicePrincipal):  # Only the service door lists parameters.
        found = found.map(lambda job: parameters.with_choices(tx, caller, job))
    return found.map(lambda job: _summary(tx, job, latest))


def startable(tx: Tx, caller: ServicePrincipal, paging: Paging) -> tuple[list[Job], bool]:
    """Like `startable_jobs.page`, with the choices that the service door may show."""
    found, more = startable_jobs.page(tx, caller, paging)
    return [parameters.with_choices(tx, caller, job) for job in found], more


def first(tx: Tx, caller: Staff, limit: int, within: Grant | None = None) -> Page[Job]:
    """Return the first *limit* jobs for a form's list. The total only shows whether there are more.

    *within* narrows the list for a caller who has no grant of their own.
    """
    caller = authorize(tx, caller, Action.READ_JOBS)
    return tx.jobs.page(caller.tenant, caller.grant or within, Paging(1, limit, limit))


def names(tx: Tx, caller: Staff) -> list[str]:
    caller = authorize(tx, caller, Action.READ_JOBS)
    found = tx.jobs.names(caller.tenant, caller.grant).values()
    return [name for name in found if inline.workflow_of(name) is None]


def first_groups(tx: Tx, caller: Staff, limit: int) -> Sequence[str]:
    caller = authorize(tx, caller, Action.READ_JOBS)
    return tx.jobs.groups(caller.tenant, limit, caller.grant)


def review_groups(tx: Tx, caller: Staff, groups: Collection[str]) -> Sequence[Message]:
    """Return a remark for each of *groups* that has no job, before they are granted."""
    caller = authorize(tx, caller, Action.READ_JOBS)
    known = tx.jobs.groups(caller.tenant, MOST, caller.grant) if groups else ()
    return remarks_on_groups(groups, known)


def next_slot(rules: Rules, calendar: Calendar, after: datetime) -> datetime | None:
    return rules.next_slot(calendar.next, after)


def closed_days(tx: Tx, job: Job) -> ClosedDays | None:
    found = tx.calendars.get(job.tenant, job.rules.calendar) if job.rules.calendar else None
    return found.days if found else None


def timetable(tx: Tx, job: Job, calendar: Calendar) -> Timetable:
    """The job's slots, by its calendar as that is now."""
    rules, days = job.rules, closed_days(tx, job)
    closures = Closures(days, calendar.tzinfo(rules.timezone), calendar.holidays) if days else None
    return Timetable(partial(rules.next_slot, calendar.next), closures)


def rescheduled(tx: Tx, job: Job, calendar: Calendar) -> Job:
    """Return the job with `next_fire_at` set to its first slot from now on."""
    fires = job.enabled and not job.pruned
    slot = timetable(tx, job, calendar).slot_after(tx.now) if fires else None
    return replace(job, next_fire_at=slot, cursor_moved_at=tx.now)


def _summary(tx: Tx, job: Job, latest: int) -> JobSummary:
    return JobSummary(job, tx.executions.latest(job.id, latest))


def record(
    tx: Tx, actor: Staff, action: str, job: Job, old: audit.Facts | None, new: audit.Facts | None
) -> None:
    tx.audit.add(audit.event(actor, tx.now, action, job.name, old, new, job.id))


def figures(tx: Tx, caller: ServicePrincipal) -> Figures:
    """Return the totals of all of the tenant's jobs. The token's grant does not narrow them."""
    authorize(tx, caller, Action.READ_METRICS)
    names = tx.jobs.names(caller.tenant)
    return Figures(tx.now, names, tx.totals.ended(caller.tenant), tx.totals.pending(caller.tenant))
