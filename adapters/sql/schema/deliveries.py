"""The outbox."""

from sqlalchemy import (
    BigInteger,
    CheckConstraint,
    Column,
    ForeignKey,
    Integer,
    Table,
    Text,
    UniqueConstraint,
)

from oncegate.adapters.sql.schema.columns import (
    Time,
    metadata,
    of_execution,
    partial_index,
    required,
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("id", Text, primary_key=True),
    of_execution(),
    required("revision", BigInteger, ForeignKey("revisions.id")),
    required("webhook", Integer),
    required("origin", Text),
    required("payload", Text),
    Column("due_at", Time),
    required("attempts", Integer),
    Column("delivered_at", Time),
    Column("error", Text),
    UniqueConstraint("execution_id", "webhook"),
    CheckConstraint("due_at IS NULL OR delivered_at IS NULL", "settled"),
    partial_index("ix_deliveries_due", "due_at", where="due_at IS NOT NULL"),
)
