"""The sessions of people who are signed in."""

from sqlalchemy import CheckConstraint, Column, ForeignKey, Index, Integer, LargeBinary, Table, Text

from oncegate.adapters.sql.schema.columns import Time, metadata, required
from oncegate.adapters.sql.schema.credentials import short_lived

sessions = Table(
    "sessions",
    metadata,
    Column("digest", LargeBinary, primary_key=True),
    required("user_id", Text, ForeignKey("users.id")),
    required("generation", Integer),
    required("expires_at", Time),
    Column("address", Text),
    Column("user_agent", Text),
    Column("last_active_at", Time),
    CheckConstraint("length(digest) = 32", "digest"),
    Index("ix_sessions_expiry", "expires_at"),
    Index("ix_sessions_user", "user_id", "expires_at"),
)
short_lived(sessions)
