"""The sessions of people who are signed in."""

from sqlalchemy import select

from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.rows import by_name
from oncegate.adapters.sql.schema.sessions import sessions
from oncegate.adapters.sql.statements import Repository, Row, Statement, arg
from oncegate.domain.instants import from_millis, to_millis
from oncegate.domain.sessions import Session
from oncegate.ports import topics

_named = by_name(sessions)
_GET = Statement(select(sessions).where(sessions.c.digest == arg("digest")))
_ADD = sql.inserting(sessions)
_REMOVE = Statement(sessions.delete().where(sessions.c.digest == arg("digest")))
_PURGE = sql.purging(sessions, "digest", "expires_at")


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
        )

    def remove(self, digest: bytes) -> None:
        self.db.run(_REMOVE, digest=digest)
        self.db.announce(topics.credential(digest.hex()))

    def purge(self, limit: int) -> int:
        return self.db.run(_PURGE, before=to_millis(self.db.now), limit=limit)


def _session(values: Row) -> Session:
    row = _named(values)
    return Session(
        digest=row["digest"],
        user_id=row["user_id"],
        generation=row["generation"],
        expires_at=from_millis(row["expires_at"]),
    )
