"""Calendars, and the jobs that use them."""

from collections.abc import Sequence

from sqlalchemy import select

from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.json_fields import JsonField
from oncegate.adapters.sql.rows import reader, writer
from oncegate.adapters.sql.schema.jobs import calendars, jobs
from oncegate.adapters.sql.statements import Repository, Statement, arg
from oncegate.domain.jobs.calendars import NamedCalendar
from oncegate.domain.jobs.jobs import Job

c = calendars.c

_KEY = c.tenant == arg("tenant"), c.name == arg("name")
_GET, _ALL = Statement(select(calendars).where(*_KEY)), Statement(select(calendars))
_OF = Statement(select(calendars).where(c.tenant == arg("tenant")).order_by(c.name))
_ADD, _SAVE = sql.inserting(calendars), sql.updating(calendars, "tenant name", "source days")
_REMOVE = Statement(calendars.delete().where(*_KEY))
_NAMING = (
    select(jobs)
    .where(jobs.c.tenant == arg("tenant"), ~jobs.c.pruned)
    .where(arg("name") == JsonField(jobs.c.rules, "calendar"))
    .order_by(jobs.c.id)
)
_USERS, _LOCK_USERS = Statement(_NAMING), sql.locked(_NAMING, jobs)

_calendar, _row = reader(NamedCalendar, calendars), writer(NamedCalendar, calendars)
_job = reader(Job, jobs)


class Calendars(Repository):
    def get(self, tenant: str, name: str) -> NamedCalendar | None:
        return self.db.one(_calendar, _GET, tenant=tenant, name=name)

    def of(self, tenant: str | None) -> Sequence[NamedCalendar]:
        rows = self.db.all(_ALL) if tenant is None else self.db.all(_OF, tenant=tenant)
        return [_calendar(row) for row in rows]

    def add(self, calendar: NamedCalendar) -> None:
        self.db.run(_ADD, **_row(calendar))

    def save(self, calendar: NamedCalendar) -> None:
        self.db.run(_SAVE, **_row(calendar))

    def remove(self, tenant: str, name: str) -> None:
        self.db.run(_REMOVE, tenant=tenant, name=name)

    def users(self, tenant: str, name: str) -> Sequence[Job]:
        return [_job(row) for row in self.db.all(_USERS, tenant=tenant, name=name)]

    def lock_users(self, tenant: str, name: str) -> Sequence[Job]:
        return [_job(row) for row in self.db.all(_LOCK_USERS, tenant=tenant, name=name)]
