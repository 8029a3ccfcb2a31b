"""People."""

from sqlalchemy import (
    Boolean,
    CheckConstraint,
    Column,
    Integer,
    Table,
    Text,
    UniqueConstraint,
)

from oncegate.adapters.sql.schema.columns import Sorted, Time, metadata, required
from oncegate.adapters.sql.schema.credentials import revocable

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
