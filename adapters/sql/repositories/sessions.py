"""The sessions of people who are signed in."""

from datetime import timedelta

from sqlalchemy import func, select

from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.rows import by_name
from oncegate.adapters.sql.schema.sessions import sessions
from oncegate.adapters.sql.statements import Listing, Repository, Row, Statement, arg
from oncegate.domain.instants import from_millis, to_millis
from oncegate.domain.paging import Page, Paging
from oncegate.domain.people.sessions import LIFETIME, Session
from oncegate.domain.people.users import User
from oncegate.ports import topics

c = sessions.c
_named = by_name(sessions)
_GET = Statement(select(sessions).where(c.digest == arg("digest")))
_ADD = sql.inserting(sessions)
_REMOVE = Statement(sessions.delete().where(c.digest == arg("digest")))
_TOUCH = sql.updating(sessions, "digest", "last_active_at")
_REMOVE_OTHERS = Statement(
    sessions.delete().where(c.user_id == arg("user_id"), c.digest != arg("kept"))
)


class Sessions(Repository):
    def get(self, digest: bytes) -> Session | None:
        return self.db.one(_session, _GET, digest=digest)

    def add(self, session: Session) -> None:
        self.db.run(
            _ADD,
            digest=session.digest,
            user_id=session.user_id,
            generation=session.generation,
            expires_at=to_millis(session.expires_at),
            address=session.address,
            user_agent=session.user_agent,
            last_active_at=sql.millis(session.last_active_at),
        )

    def touch(self, digest: bytes) -> None:
        self.db.run(_TOUCH, digest=digest, last_active_at=to_millis(self.db.now))

    def page(self, user: User, idle: timedelta | None, paging: Paging) -> Page[Session]:
        now = self.db.now
        in_force = [
            c.user_id == user.id,
            c.generation == user.generation,
            c.expires_at > to_millis(now),
        ]
        if idle is not None:
            started_at = c.expires_at - LIFETIME // timedelta(milliseconds=1)
            in_force.append(func.coalesce(c.last_active_at, started_at) > to_millis(now - idle))
        rows = select(sessions).order_by(c.expires_at.desc(), c.digest)
        return Listing(rows, sessions, *in_force).page(self.db, _session, paging)

    def remove(self, digest: bytes) -> None:
        self.db.run(_REMOVE, digest=digest)
        self.db.announce(topics.credential(digest.hex()))

    def remove_others(self, user: User, kept: bytes) -> int:
        self.db.announce(topics.credential(user.name))
        return self.db.run(_REMOVE_OTHERS, user_id=user.id, kept=kept)


def _session(values: Row) -> Session:
    row = _named(values)
    return Session(
        digest=row["digest"],
        user_id=row["user_id"],
        generation=row["generation"],
        expires_at=from_millis(row["expires_at"]),
        address=row["address"],
        user_agent=row["user_agent"],
        last_active_at=sql.instant(row["last_active_at"]),
    )
