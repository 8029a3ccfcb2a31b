"""The sessions of people who are signed in."""

from datetime import timedelta

from sqlalchemy import func, select

from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.rows import reader, writer
from oncegate.adapters.sql.schema.people import sessions
from oncegate.adapters.sql.statements import Listing, Repository, Statement, arg
from oncegate.domain.instants import to_millis
from oncegate.domain.paging import Page, Paging
from oncegate.domain.people.sessions import LIFETIME, Session
from oncegate.domain.people.users import User
from oncegate.ports import topics

c = sessions.c
_GET = Statement(select(sessions).where(c.digest == arg("digest")))
_ADD = sql.inserting(sessions)
_REMOVE = Statement(sessions.delete().where(c.digest == arg("digest")))
_TOUCH = sql.updating(sessions, "digest", "last_active_at")
_REMOVE_OTHERS = Statement(
    sessions.delete().where(c.user_id == arg("user_id"), c.digest != arg("kept"))
)

_session, _row = reader(Session, sessions), writer(Session, sessions)


class Sessions(Repository):
    def get(self, digest: bytes) -> Session | None:
        return self.db.one(_session, _GET, digest=digest)

    def add(self, session: Session) -> None:
        self.db.run(_ADD, **_row(session))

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
