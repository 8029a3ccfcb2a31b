"""People."""

from typing import Any

from sqlalchemy import select

from oncegate.adapters.sql import codec
from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.rows import reader, writer
from oncegate.adapters.sql.schema.people import users
from oncegate.adapters.sql.statements import Listing, Repository, Statement, arg
from oncegate.domain.access.grants import Grant, Permission
from oncegate.domain.paging import Page, Paging
from oncegate.domain.people.users import User, name_key
from oncegate.ports import topics

_GET = Statement(select(users).where(users.c.id == arg("id")))
_BY_NAME = select(users).where(users.c.name_key == arg("name_key"))
_NAMED, _LOCK = Statement(_BY_NAME), sql.locked(_BY_NAME, users)
_ADD = sql.inserting(users)
_SAVE = sql.updating(
    users, "id", "tenant role password_hash permissions enabled generation job_grant teams"
)

_user = reader(
    User,
    users,
    grant="job_grant",
    permissions=lambda row: frozenset(map(Permission, row["permissions"].split())),
)
_columns = writer(User, users)


class Users(Repository):
    def get(self, user_id: str) -> User | None:
        return self.db.one(_user, _GET, id=user_id)

    def named(self, name: str) -> User | None:
        return self.db.one(_user, _NAMED, name_key=name_key(name))

    def lock(self, name: str) -> User | None:
        return self.db.one(_user, _LOCK, name_key=name_key(name))

    def add(self, user: User) -> None:
        self.db.run(_ADD, **_row(user))

    def save(self, user: User) -> None:
        self.db.run(_SAVE, **_row(user))
        self.db.announce(topics.credential(user.name))

    def page(self, tenant: str, paging: Paging) -> Page[User]:
        rows = select(users).order_by(users.c.name_key)
        return Listing(rows, users, users.c.tenant == tenant).page(self.db, _user, paging)


def _row(user: User) -> dict[str, Any]:
    return _columns(user) | {
        "name_key": name_key(user.name),
        "permissions": " ".join(sorted(user.permissions)),
        "job_grant": None if user.grant is None else _grant_text(user.grant),
    }


def _grant_text(grant: Grant) -> str:
    """Sorted, because a restore compares the text to see whether the grant has changed."""
    return codec.encode({"jobs": sorted(grant.jobs), "groups": sorted(grant.groups)})
