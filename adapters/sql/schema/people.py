"""Users, their sessions, their second factors and their identities from single sign-on."""

from sqlalchemy import (
    BigInteger,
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
    select,
)

from oncegate.adapters.sql.schema.columns import (
    Sorted,
    Time,
    metadata,
    required,
    revocable,
    short_lived,
)

users = Table(
    "users",
    metadata,
    Column("id", Text, primary_key=True),
    required("tenant", Text),
    required("name", Text),
    required("name_key", Sorted),
    required("role", Text),
    Column("password_hash", Text),
    required("permissions", Text),
    required("created_at", Time),
    required("enabled", Boolean),
    required("generation", Integer),
    Column("job_grant", Text),  # Null stands for all of the tenant's jobs.
    Column("teams", Text, nullable=False, server_default="[]"),
    UniqueConstraint("name_key"),
    CheckConstraint("role IN ('admin', 'operator', 'viewer', 'buyer')", "role"),
    CheckConstraint("role = 'admin' OR permissions IN ('', 'audit:read')", "permissions"),
)
_TERMS = "generation", "role", "permissions", "job_grant", "teams"
revocable(users, "user", users.c.name, users.c.enabled, *_TERMS)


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


second_factors = Table(
    "second_factors",
    metadata,
    Column("user_id", Text, ForeignKey("users.id"), primary_key=True),
    required("tenant", Text),
    # A removed factor keeps its row without these two, so that a restore does not revive it.
    Column("pepper_id", Text),
    Column("sealed", LargeBinary),
    required("enrolled_at", Time),
    required("last_step", BigInteger),
    required("recovery_digests", Text),
    required("wrong_codes", Integer),
    Column("paused_until", Time),
)
revocable(
    second_factors,
    "second factor of",
    select(users.c.name).where(users.c.id == second_factors.c.user_id).scalar_subquery(),
    second_factors.c.sealed.is_not(None),
    "enrolled_at",
    "recovery_digests",
    follows=second_factors.c.user_id,
)


identities = Table(
    "identities",
    metadata,
    Column("user_id", Text, ForeignKey("users.id"), primary_key=True),
    required("issuer", Text),
    required("subject", Text),
    Column("decision", LargeBinary),
    UniqueConstraint("issuer", "subject"),
)

spent_states = Table(
    "spent_states",
    metadata,
    Column("digest", LargeBinary, primary_key=True),
    required("expires_at", Time),
    Index("ix_spent_states_expiry", "expires_at"),
)
