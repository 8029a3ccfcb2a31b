"""Storing a source's calendars. As with a pool, any job of the tenant may use one."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import datetime

from msgspec.structs import asdict

from oncegate.domain.access import audit
from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import LocalPrincipal
from oncegate.domain.errors import Conflict, Invalid
from oncegate.domain.jobs import differences
from oncegate.domain.jobs.calendars import INSTANT, ClosedDays, NamedCalendar, UnknownCalendar
from oncegate.domain.jobs.changes import Change
from oncegate.domain.jobs.staged_applies import JobFile
from oncegate.domain.text import nearest
from oncegate.domain.values import replace
from oncegate.ports.calendar import Calendar
from oncegate.ports.transaction import Tx
from oncegate.usecases.access.authorization import authorize
from oncegate.usecases.jobs import jobs


def plan(
    tx: Tx,
    caller: LocalPrincipal,
    source: str,
    file: JobFile,
    prune: bool,
    merged: Collection[str] = (),
) -> list[Change]:
    """Return the changes that a file would make to calendars, or raise if it must be refused."""
    authorize(tx, caller, Action.DEFINE_JOBS)
    own, stored = {source, *merged}, {each.name: each for each in tx.calendars.of(caller.tenant)}
    changes = [_change(own, name, days, stored.get(name)) for name, days in file.calendars.items()]
    for name, each in stored.items():
        if prune and each.source in own and name not in file.calendars:
            users = [job.name for job in file.jobs if job.rules.calendar == name]
            elsewhere = tx.calendars.users(caller.tenant, name)
            _require_unused(name, users + [job.name for job in elsewhere if job.source not in own])
            changes.append(Change(name, "pruned", kind="calendar"))
    known = {*stored, *file.calendars}
    for job in file.jobs:
        if (wanted := job.rules.calendar) is not None and wanted not in known:
            meant = nearest(wanted, known)
            advice = f"did you mean {meant!r}?" if meant else "define it under [calendars] first."
            raise UnknownCalendar(
                f"The job {job.name!r} names the unknown calendar {wanted!r}; {advice}"
            )
    return changes


def define(
    tx: Tx,
    caller: LocalPrincipal,
    calendar: Calendar,
    source: str,
    wanted: Mapping[str, ClosedDays],
) -> None:
    """Create or change calendars, and move the next slots of the jobs that use them."""
    authorize(tx, caller, Action.DEFINE_JOBS)
    for name, days in wanted.items():
        tx.pools.lock(caller.tenant)
        old, new = (
            tx.calendars.get(caller.tenant, name),
            NamedCalendar(caller.tenant, name, source, days),
        )
        if _change({source}, name, days, old).action != "unchanged":
            (tx.calendars.save if old else tx.calendars.add)(new)
            _record(tx, caller, "calendar.update" if old else "calendar.create", name, old, new)
            _reschedule_users(tx, calendar, new)


def remove(tx: Tx, caller: LocalPrincipal, source: str, name: str) -> None:
    """Remove the calendar, if *source* still defines it."""
    authorize(tx, caller, Action.DEFINE_JOBS)
    tx.pools.lock(caller.tenant)
    old = tx.calendars.get(caller.tenant, name)
    if old is not None and old.source == source:
        _require_unused(name, [job.name for job in tx.calendars.users(caller.tenant, name)])
        tx.calendars.remove(caller.tenant, name)
        _record(tx, caller, "calendar.prune", name, old, None)


def _reschedule_users(tx: Tx, calendar: Calendar, changed: NamedCalendar) -> None:
    slots: dict[object, datetime | None] = {}  # Many jobs share a few schedules.
    for job in tx.calendars.lock_users(changed.tenant, changed.name):
        # A slot that is due already must still fire, unless its day is now closed.
        after = min(tx.now, job.next_fire_at - INSTANT) if job.next_fire_at else tx.now
        with suppress(Invalid):  # Its zone no longer exists, which the scheduler reports.
            if (key := (job.rules.timing, after)) not in slots:
                slots[key] = jobs.timetable(tx, job, calendar).slot_after(after)
            if job.enabled and slots[key] != job.next_fire_at:
                tx.jobs.save(replace(job, next_fire_at=slots[key], cursor_moved_at=tx.now))


def _change(own: Collection[str], name: str, days: ClosedDays, old: NamedCalendar | None) -> Change:
    if old is None:
        return Change(name, "created", (), "calendar", differences.of_calendar(ClosedDays(), days))
    if old.source not in own:
        raise Conflict(
            f"The calendar {name!r} is defined by {old.source}. The jobs of this file can use it "
            "without defining it again."
        )
    found = differences.of_calendar(old.days, days)
    keys = tuple(each.key for each in found)
    return Change(name, "updated" if found else "unchanged", keys, "calendar", found)


def _require_unused(name: str, users: Sequence[str]) -> None:
    if users:
        raise Conflict(
            f"The calendar {name!r} cannot be removed while the job {users[0]!r} uses it."
        )


def _record(
    tx: Tx,
    actor: LocalPrincipal,
    action: str,
    name: str,
    old: NamedCalendar | None,
    new: NamedCalendar | None,
) -> None:
    before, after = (each and {"source": each.source, **asdict(each.days)} for each in (old, new))
    tx.audit.add(audit.event(actor, tx.now, action, name, before or None, after or None))
