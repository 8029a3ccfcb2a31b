"""The first schema."""

import sqlalchemy as sa
from alembic import op

from oncegate.adapters.sql.migrations import ddl, require_empty

revision = "0001"
down_revision = None

Sorted = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    ddl.create_table(
        "jobs",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("name", Sorted, nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("lane", sa.Text(), nullable=False),
        sa.Column("rules", sa.Text(), nullable=False),
        sa.Column("enabled", sa.Boolean(), nullable=False),
        sa.Column("pruned", sa.Boolean(), nullable=False),
        sa.Column("next_fire_at", sa.BigInteger(), nullable=True),
        sa.Column("last_fired_at", sa.BigInteger(), nullable=True),
        sa.Column("job_group", Sorted, nullable=False),
        ddl.check("fires", "next_fire_at IS NULL OR (enabled AND NOT pruned)"),
        ddl.primary_key("id"),
        ddl.unique("tenant", "name"),
    )
    ddl.partial_index("ix_jobs_next_fire", "jobs", ["next_fire_at"], "next_fire_at IS NOT NULL")
    ddl.create_table(
        "peppers",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        ddl.primary_key("seq"),
        ddl.unique("id"),
    )
    ddl.create_table(
        "tokens",
        sa.Column("key_id", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("pepper_id", sa.Text(), nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("terms", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.Column("revoked_at", sa.BigInteger(), nullable=True),
        sa.Column("last_used_at", sa.BigInteger(), nullable=True),
        sa.Column("predecessor", sa.Text(), nullable=True),
        sa.Column("successor", sa.Text(), nullable=True),
        ddl.check("digest", "length(digest) = 32"),
        ddl.check("key_id", "length(key_id) = 22"),
        ddl.foreign_key("predecessor", "tokens.key_id"),
        ddl.primary_key("key_id"),
        ddl.unique("predecessor"),
    )
    op.create_index("ix_tokens_account", "tokens", ["tenant", "account"], unique=False)
    op.create_index("ix_tokens_created", "tokens", ["tenant", "created_at", "key_id"], unique=False)
    ddl.create_table(
        "users",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("name_key", Sorted, nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("password_hash", sa.Text(), nullable=False),
        sa.Column("permissions", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("enabled", sa.Boolean(), nullable=False),
        sa.Column("generation", sa.Integer(), nullable=False),
        ddl.check("permissions", "role = 'admin' OR permissions = ''"),
        ddl.check("role", "role IN ('admin', 'buyer')"),
        ddl.primary_key("id"),
        ddl.unique("name_key"),
    )
    ddl.create_table(
        "audit",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("job_id", sa.BigInteger(), nullable=True),
        sa.Column("address", sa.Text(), nullable=True),
        sa.Column("request_id", sa.Text(), nullable=True),
        sa.Column("before", sa.Text(), nullable=True),
        sa.Column("after", sa.Text(), nullable=True),
        ddl.foreign_key("job_id", "jobs.id"),
        ddl.primary_key("seq"),
    )
    op.create_index("ix_audit_time", "audit", ["tenant", "time", "seq"], unique=False)
    ddl.create_table(
        "devices",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("granted", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("enabled", sa.Boolean(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("revoked_at", sa.BigInteger(), nullable=True),
        sa.Column("generation", sa.Integer(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=True),
        sa.Column("last_seen_at", sa.BigInteger(), nullable=True),
        sa.Column("app_version", sa.Text(), nullable=True),
        sa.Column("android_version", sa.Text(), nullable=True),
        ddl.check("binding", "kind = 'paired' OR user_id IS NULL"),
        ddl.check("kind", "kind IN ('direct', 'paired')"),
        ddl.check(
            "status",
            "status = 'ACTIVE' AND revoked_at IS NULL OR status = 'REVOKED' AND revoked_at IS NOT NULL",
        ),
        ddl.check("digest", "length(digest) = 32"),
        ddl.foreign_key("user_id", "users.id"),
        ddl.primary_key("id"),
    )
    op.create_index("ix_devices_created", "devices", ["tenant", "created_at", "id"], unique=False)
    ddl.create_table(
        "revisions",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("job_id", sa.BigInteger(), nullable=False),
        sa.Column("pepper_id", sa.Text(), nullable=False),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
        ddl.foreign_key("job_id", "jobs.id"),
        ddl.primary_key("id"),
    )
    ddl.create_table(
        "sessions",
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("generation", sa.Integer(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        ddl.check("digest", "length(digest) = 32"),
        ddl.foreign_key("user_id", "users.id"),
        ddl.primary_key("digest"),
    )
    op.create_index("ix_sessions_expiry", "sessions", ["expires_at"], unique=False)
    ddl.create_table(
        "access_tokens",
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("device_id", sa.Text(), nullable=False),
        sa.Column("device_generation", sa.Integer(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("user_generation", sa.Integer(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        ddl.check("digest", "length(digest) = 32"),
        ddl.foreign_key("device_id", "devices.id"),
        ddl.foreign_key("user_id", "users.id"),
        ddl.primary_key("digest"),
    )
    op.create_index("ix_access_tokens_expiry", "access_tokens", ["expires_at"], unique=False)
    ddl.create_table(
        "executions",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("job_id", sa.BigInteger(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("lane", sa.Text(), nullable=False),
        sa.Column("trigger_type", sa.Text(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("shares_output", sa.Boolean(), nullable=False),
        sa.Column("triggered_at", sa.BigInteger(), nullable=False),
        sa.Column("scheduled_for", sa.BigInteger(), nullable=True),
        sa.Column("key_owner", sa.Text(), nullable=True),
        sa.Column("key_digest", sa.LargeBinary(), nullable=True),
        sa.Column("fingerprint", sa.LargeBinary(), nullable=True),
        sa.Column("key_expires_at", sa.BigInteger(), nullable=True),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("queued", sa.Boolean(), nullable=False),
        sa.Column("due_at", sa.BigInteger(), nullable=True),
        sa.Column("sent_at", sa.BigInteger(), nullable=True),
        sa.Column("started_at", sa.BigInteger(), nullable=True),
        sa.Column("ended_at", sa.BigInteger(), nullable=True),
        sa.Column("holder", sa.Text(), nullable=True),
        sa.Column("lease_ends_at", sa.BigInteger(), nullable=True),
        sa.Column("cancelling", sa.Boolean(), nullable=False),
        sa.Column("exit_code", sa.BigInteger(), nullable=True),
        sa.Column("output_size", sa.BigInteger(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("events", sa.Text(), nullable=False),
        sa.Column("params", sa.Text(), nullable=False),
        ddl.check("waiting", "(status = 'ACCEPTED') = (queued OR due_at IS NOT NULL)"),
        ddl.check("lease", "(status = 'RUNNING') = (lease_ends_at IS NOT NULL)"),
        ddl.check("slot", "(trigger_type = 'SCHEDULED') = (scheduled_for IS NOT NULL)"),
        ddl.check(
            "status",
            "status IN ('ACCEPTED', 'RUNNING') AND ended_at IS NULL OR ended_at IS NOT NULL AND status IN ('SUCCESS', 'FAILED', 'TIMED_OUT', 'CANCELLED', 'LOST', 'SKIPPED')",
        ),
        ddl.check("trigger_type", "trigger_type IN ('OPEN_API', 'MANUAL', 'SCHEDULED')"),
        ddl.check(
            "receipt",
            "key_digest IS NULL OR key_owner IS NOT NULL AND fingerprint IS NOT NULL AND key_expires_at IS NOT NULL",
        ),
        ddl.foreign_key("job_id", "jobs.id"),
        ddl.foreign_key("revision", "revisions.id"),
        ddl.primary_key("seq"),
        ddl.unique("id"),
    )
    ddl.partial_index(
        "ix_executions_due",
        "executions",
        ["due_at", "seq"],
        "due_at IS NOT NULL AND lane != 'device'",
    )
    ddl.partial_index(
        "ix_executions_due_device",
        "executions",
        ["due_at", "seq"],
        "due_at IS NOT NULL AND lane = 'device'",
    )
    ddl.partial_index("ix_executions_ended", "executions", ["ended_at"], "ended_at IS NOT NULL")
    op.create_index("ix_executions_job", "executions", ["job_id", "seq"], unique=False)
    ddl.partial_index(
        "ix_executions_outcome", "executions", ["job_id", "status", "seq"], "ended_at IS NOT NULL"
    )
    ddl.partial_index(
        "ix_executions_key",
        "executions",
        ["job_id", "key_owner", "key_digest"],
        "key_digest IS NOT NULL",
        unique=True,
    )
    ddl.partial_index(
        "ix_executions_lease", "executions", ["lease_ends_at"], "lease_ends_at IS NOT NULL"
    )
    ddl.partial_index(
        "ix_executions_open", "executions", ["job_id", "queued", "seq"], "ended_at IS NULL"
    )
    ddl.partial_index(
        "ix_executions_slot",
        "executions",
        ["job_id", "scheduled_for"],
        "scheduled_for IS NOT NULL",
        unique=True,
    )
    op.create_index("ix_executions_status", "executions", ["tenant", "status", "seq"], unique=False)
    op.create_index("ix_executions_tenant", "executions", ["tenant", "seq"], unique=False)
    ddl.create_table(
        "claims",
        sa.Column("device_id", sa.Text(), nullable=False),
        sa.Column("key_digest", sa.LargeBinary(), nullable=False),
        sa.Column("execution_id", sa.Text(), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("result", sa.Text(), nullable=True),
        ddl.foreign_key("device_id", "devices.id"),
        ddl.foreign_key("execution_id", "executions.id", ondelete="CASCADE"),
        ddl.unique("device_id", "key_digest"),
        ddl.unique("execution_id", "attempt"),
    )
    ddl.create_table(
        "deliveries",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("execution_id", sa.Text(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("webhook", sa.Integer(), nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("payload", sa.Text(), nullable=False),
        sa.Column("due_at", sa.BigInteger(), nullable=True),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("delivered_at", sa.BigInteger(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        ddl.check("settled", "due_at IS NULL OR delivered_at IS NULL"),
        ddl.foreign_key("execution_id", "executions.id", ondelete="CASCADE"),
        ddl.foreign_key("revision", "revisions.id"),
        ddl.primary_key("id"),
        ddl.unique("execution_id", "webhook"),
    )
    ddl.partial_index("ix_deliveries_due", "deliveries", ["due_at"], "due_at IS NOT NULL")
    ddl.create_table(
        "evidence",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("execution_id", sa.Text(), nullable=False),
        sa.Column("device_id", sa.Text(), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("file_name", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        ddl.check("sha256", "length(sha256) = 64"),
        ddl.foreign_key("device_id", "devices.id"),
        ddl.foreign_key("execution_id", "executions.id", ondelete="CASCADE"),
        ddl.primary_key("id"),
        ddl.unique("execution_id", "device_id", "sha256"),
    )
    op.create_index("ix_evidence_sha256", "evidence", ["sha256"], unique=False)
    ddl.create_table(
        "output",
        sa.Column("execution_id", sa.Text(), nullable=False),
        sa.Column("start", sa.BigInteger(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        ddl.foreign_key("execution_id", "executions.id", ondelete="CASCADE"),
        ddl.unique("execution_id", "start"),
    )
    ddl.create_table(
        "totals",
        sa.Column("job_id", sa.BigInteger(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("executions", sa.BigInteger(), nullable=False),
        sa.Column("duration", sa.BigInteger(), nullable=False),
        sa.Column("last_ended_at", sa.BigInteger(), nullable=False),
        ddl.foreign_key("job_id", "jobs.id"),
        ddl.primary_key("job_id", "status"),
    )


def downgrade() -> None:
    tables = (
        "totals",
        "output",
        "evidence",
        "deliveries",
        "claims",
        "executions",
        "access_tokens",
        "sessions",
        "revisions",
        "devices",
        "audit",
        "users",
        "tokens",
        "jobs",
    )
    require_empty(op.get_bind(), *tables)
    for table in (*tables, "peppers"):
        op.drop_table(table)
