"""The outbox, and the lasting states that have been reported through it."""

from sqlalchemy import (
    BigInteger,
    CheckConstraint,
    Column,
    ForeignKey,
    Index,
    Integer,
    Table,
    Text,
)

from oncegate.adapters.sql.schema.columns import Time, metadata, partial_index, required

deliveries = Table(
    "deliveries",
    metadata,
    Column("id", Text, primary_key=True),
    Column("execution_id", Text, ForeignKey("executions.id", ondelete="CASCADE")),
    Column("revision", BigInteger, ForeignKey("revisions.id")),
    required("webhook", Integer),  # the receiver's position in `notify`, whatever its kind
    required("origin", Text),
    required("payload", Text),
    Column("due_at", Time),
    required("attempts", Integer),
    Column("delivered_at", Time),
    Column("error", Text),
    required("kind", Text),
    required("receiver", Text),
    required("event", Text),
    required("created_at", Time),
    required("updated_at", Time),
    required("tries", Text),
    CheckConstraint("due_at IS NULL OR delivered_at IS NULL", "settled"),
    Index("ix_deliveries_execution", "execution_id"),
    partial_index("ix_deliveries_due", "receiver", "due_at", where="due_at IS NOT NULL"),
    partial_index("ix_deliveries_failed", "updated_at", where="error IS NOT NULL"),
    partial_index("ix_deliveries_updated", "updated_at", where="due_at IS NOT NULL"),
)

conditions = Table(
    "conditions",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("subject", Text, primary_key=True),
    required("since", Time),
    required("occurrences", BigInteger),
    Column("announced_at", Time),
    Column("expires_at", Time),
    partial_index("ix_conditions_announced", "kind", "announced_at", where="announced_at > 0"),
    partial_index("ix_conditions_expiry", "expires_at", where="expires_at IS NOT NULL"),
)
