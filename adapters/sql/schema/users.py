"""People and their sessions."""

from sqlalchemy import (
    Boolean,
    CheckConstraint,
    Column,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    UniqueConstraint,
)

from oncegate.adapters.sql.schema.columns import Sorted, Time, metadata, required

users = Table(
    "users",
    metadata,
    Column("id", Text, primary_key=True),
    required("tenant", Text),
    required("name", Text),
    required("name_key", Sorted),
    required("role", Text),
    required("password_hash", Text),
    required("permissions", Text),
    required("created_at", Time),
    required("enabled", Boolean),
    required("generation", Integer),
    UniqueConstraint("name_key"),
    CheckConstraint("role IN ('admin', 'buyer')", "role"),
    CheckConstraint("role = 'admin' OR permissions = ''", "permissions"),
)

sessions = Table(
    "sessions",
    metadata,
    Column("digest", LargeBinary, primary_key=True),
    required("user_id", Text, ForeignKey("users.id")),
    required("generation", Integer),
    required("expires_at", Time),
    CheckConstraint("length(digest) = 32", "digest"),
    Index("ix_sessions_expiry", "expires_at"),
)
