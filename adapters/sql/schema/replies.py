"""The idempotency records of a host's routes."""

from sqlalchemy import (
    CheckConstraint,
    Column,
    Index,
    LargeBinary,
    Table,
    Text,
)

from oncegate.adapters.sql.schema.columns import Time, metadata, required

replies = Table(
    "replies",
    metadata,
    Column("slot", LargeBinary, primary_key=True),
    required("fingerprint", LargeBinary),
    required("holder", Text),
    required("state", Text),
    Column("lease_ends_at", Time),
    required("expires_at", Time),
    Column("pepper_id", Text),
    Column("sealed", LargeBinary),
    CheckConstraint("length(slot) = 32", "slot"),
    CheckConstraint("state IN ('RUNNING', 'ANSWERED', 'FAILED')", "state"),
    CheckConstraint("(state = 'RUNNING') = (lease_ends_at IS NOT NULL)", "lease"),
    CheckConstraint("(sealed IS NULL) = (pepper_id IS NULL)", "pepper"),
    CheckConstraint("sealed IS NULL OR state = 'ANSWERED'", "answer"),
    Index("ix_replies_expiry", "expires_at"),
)
