"""Users and their sessions."""

from typing import Any

from sqlalchemy import select

from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.rows import by_name
from oncegate.adapters.sql.schema.users import sessions, users
from oncegate.adapters.sql.statements import Listing, Repository, Row, Statement, arg
from oncegate.domain.access import Permission
from oncegate.domain.instants import from_millis, to_millis
from oncegate.domain.paging import Page, Paging
from oncegate.domain.sessions import Session
from oncegate.domain.users import Role, User, name_key
from oncegate.ports import topics

_GET = Statement(select(users).where(users.c.id == arg("id")))
_BY_NAME = select(users).where(users.c.name_key == arg("name_key"))
_NAMED, _LOCK = Statement(_BY_NAME), sql.locked(_BY_NAME, users)
_ADD = sql.inserting(users)
_SAVE = sql.updating(users, "id", "password_hash permissions enabled generation")

_user_row, _session_row = by_name(users), by_name(sessions)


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


_GET_SESSION = Statement(select(sessions).where(sessions.c.digest == arg("digest")))
_ADD_SESSION = sql.inserting(sessions)
_REMOVE_SESSION = Statement(sessions.delete().where(sessions.c.digest == arg("digest")))
_PURGE_SESSIONS = sql.purging(sessions, "digest", "expires_at")


class Sessions(Repository):
    def get(self, digest: bytes) -> Session | None:
        return self.db.one(_session, _GET_SESSION, digest=digest)

    def add(self, session: Session) -> None:
        self.db.run(
            _ADD_SESSION,
            digest=session.digest,
            user_id=session.user_id,
            generation=session.generation,
            expires_at=to_millis(session.expires_at),
        )

    def remove(self, digest: bytes) -> None:
        self.db.run(_REMOVE_SESSION, digest=digest)
        self.db.announce(topics.credential(digest.hex()))

    def purge(self, limit: int) -> int:
        return self.db.run(_PURGE_SESSIONS, before=to_millis(self.db.now), limit=limit)


def _user(values: Row) -> User:
    row = _user_row(values)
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
    }


def _session(values: Row) -> Session:
    row = _session_row(values)
    return Session(
        digest=row["digest"],
        user_id=row["user_id"],
        generation=row["generation"],
        expires_at=from_millis(row["expires_at"]),
    )
