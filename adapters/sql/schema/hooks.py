"""Hooks, their subscribers, the events that they remember, and their logs."""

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
)

from oncegate.adapters.sql.schema.columns import (
    Serial,
    Time,
    metadata,
    partial_index,
    required,
    revocable,
)

hooks = Table(
    "hooks",
    metadata,
    Column("id", Text, primary_key=True),
    required("tenant", Text),
    required("name", Text),
    required("provider", Text),
    required("created_at", Time),
    required("generation", Integer),
    Column("overlap_ends_at", Time),
    Column("revoked_at", Time),
    required("wrong_proofs", BigInteger),
    required("busy_answers", BigInteger),
    Column("pepper_id", Text),
    Column("sealed", LargeBinary),
    Column("last_wrong_proof_at", Time),
    CheckConstraint("(sealed IS NULL) = (revoked_at IS NOT NULL)", "secret"),
    CheckConstraint("(sealed IS NULL) = (pepper_id IS NULL)", "pepper"),
    Index("ix_hooks_name", "tenant", "name"),
    partial_index("ix_hooks_active", "tenant", "name", where="revoked_at IS NULL", unique=True),
)
revocable(hooks, "hook", hooks.c.name, hooks.c.revoked_at.is_(None), "generation")

# An index of the key `on` in the jobs' rules. It names a hook that need not exist yet.
subscriptions = Table(
    "subscriptions",
    metadata,
    Column("job_id", BigInteger, ForeignKey("jobs.id"), primary_key=True),
    Column("hook", Text, primary_key=True),
    required("tenant", Text),
    Index("ix_subscriptions_hook", "tenant", "hook", "job_id"),
)

hook_receipts = Table(
    "hook_receipts",
    metadata,
    Column("hook_id", Text, ForeignKey("hooks.id"), primary_key=True),
    Column("digest", LargeBinary, primary_key=True),
    Column("event", Text),
    required("started", Boolean),
    Column("expires_at", Time),
    partial_index("ix_hook_receipts_expiry", "expires_at", where="expires_at IS NOT NULL"),
)

hook_deliveries = Table(
    "hook_deliveries",
    metadata,
    Column("seq", Serial, primary_key=True),
    required("hook_id", Text, ForeignKey("hooks.id")),
    required("time", Time),
    Column("event", Text),
    required("verdicts", Text),
    Index("ix_hook_deliveries_hook", "hook_id", "seq"),
)
