"""People."""

from typing import Any

from pydantic_core import to_json
from sqlalchemy import select

from oncegate.adapters.sql import codec
from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.rows import by_name
from oncegate.adapters.sql.schema.users import users
from oncegate.adapters.sql.statements import Listing, Repository, Row, Statement, arg
from oncegate.domain.access.grants import Grant, Permission
from oncegate.domain.access.roles import Role
from oncegate.domain.instants import from_millis, to_millis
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

_named = by_name(users)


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


def _user(values: Row) -> User:
    row = _named(values)
    return User(
        id=row["id"],
        tenant=row["tenant"],
        name=row["name"],
        role=Role(row["role"]),
        password_hash=row["password_hash"],
        permissions=frozenset(map(Permission, row["permissions"].split())),
        created_at=from_millis(row["created_at"]),
        enabled=bool(row["enabled"]),
        generation=row["generation"],
        grant=None if row["job_grant"] is None else codec.decode(Grant, row["job_grant"]),
        teams=codec.decode(frozenset[str], row["teams"]),
    )


def _row(user: User) -> dict[str, Any]:
    return {
        "id": user.id,
        "tenant": user.tenant,
        "name": user.name,
        "name_key": name_key(user.name),
        "role": user.role.value,
        "password_hash": user.password_hash,
        "permissions": " ".join(sorted(user.permissions)),
        "created_at": to_millis(user.created_at),
        "enabled": user.enabled,
        "generation": user.generation,
        "job_grant": None if user.grant is None else _grant_text(user.grant),
        "teams": to_json(sorted(user.teams)).decode(),
    }


def _grant_text(grant: Grant) -> str:
    """Sorted, because a restore compares the text to see whether the grant has changed."""
    return to_json({"jobs": sorted(grant.jobs), "groups": sorted(grant.groups)}).decode()
