"""The first schema."""

import sqlalchemy as sa
from alembic import op

from oncegate.adapters.sql.migrations import require_empty

revision = "0001"
down_revision = None

Sorted = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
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
        sa.CheckConstraint(
            "next_fire_at IS NULL OR (enabled AND NOT pruned)", name=op.f("ck_jobs_fires")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_jobs")),
        sa.UniqueConstraint("tenant", "name", name=op.f("uq_jobs_tenant_name")),
    )
    op.create_index(
        "ix_jobs_next_fire",
        "jobs",
        ["next_fire_at"],
        unique=False,
        sqlite_where=sa.text("next_fire_at IS NOT NULL"),
        postgresql_where=sa.text("next_fire_at IS NOT NULL"),
    )
    op.create_table(
        "peppers",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("seq", name=op.f("pk_peppers")),
        sa.UniqueConstraint("id", name=op.f("uq_peppers_id")),
    )
    op.create_table(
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
        sa.CheckConstraint("length(digest) = 32", name=op.f("ck_tokens_digest")),
        sa.CheckConstraint("length(key_id) = 22", name=op.f("ck_tokens_key_id")),
        sa.ForeignKeyConstraint(
            ["predecessor"], ["tokens.key_id"], name=op.f("fk_tokens_predecessor")
        ),
        sa.PrimaryKeyConstraint("key_id", name=op.f("pk_tokens")),
        sa.UniqueConstraint("predecessor", name=op.f("uq_tokens_predecessor")),
    )
    op.create_index("ix_tokens_account", "tokens", ["tenant", "account"], unique=False)
    op.create_index("ix_tokens_created", "tokens", ["tenant", "created_at", "key_id"], unique=False)
    op.create_table(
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
        sa.CheckConstraint("role = 'admin' OR permissions = ''", name=op.f("ck_users_permissions")),
        sa.CheckConstraint("role IN ('admin', 'buyer')", name=op.f("ck_users_role")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_users")),
        sa.UniqueConstraint("name_key", name=op.f("uq_users_name_key")),
    )
    op.create_table(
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
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name=op.f("fk_audit_job_id")),
        sa.PrimaryKeyConstraint("seq", name=op.f("pk_audit")),
    )
    op.create_index("ix_audit_time", "audit", ["tenant", "time", "seq"], unique=False)
    op.create_table(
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
        sa.CheckConstraint("kind = 'paired' OR user_id IS NULL", name=op.f("ck_devices_binding")),
        sa.CheckConstraint("kind IN ('direct', 'paired')", name=op.f("ck_devices_kind")),
        sa.CheckConstraint(
            "status = 'ACTIVE' AND revoked_at IS NULL OR status = 'REVOKED' AND revoked_at IS NOT NULL",
            name=op.f("ck_devices_status"),
        ),
        sa.CheckConstraint("length(digest) = 32", name=op.f("ck_devices_digest")),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_devices_user_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_devices")),
    )
    op.create_index("ix_devices_created", "devices", ["tenant", "created_at", "id"], unique=False)
    op.create_table(
        "revisions",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("job_id", sa.BigInteger(), nullable=False),
        sa.Column("pepper_id", sa.Text(), nullable=False),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name=op.f("fk_revisions_job_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_revisions")),
    )
    op.create_table(
        "sessions",
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("generation", sa.Integer(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.CheckConstraint("length(digest) = 32", name=op.f("ck_sessions_digest")),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_sessions_user_id")),
        sa.PrimaryKeyConstraint("digest", name=op.f("pk_sessions")),
    )
    op.create_index("ix_sessions_expiry", "sessions", ["expires_at"], unique=False)
    op.create_table(
        "access_tokens",
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("device_id", sa.Text(), nullable=False),
        sa.Column("device_generation", sa.Integer(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("user_generation", sa.Integer(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.CheckConstraint("length(digest) = 32", name=op.f("ck_access_tokens_digest")),
        sa.ForeignKeyConstraint(
            ["device_id"], ["devices.id"], name=op.f("fk_access_tokens_device_id")
        ),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_access_tokens_user_id")),
        sa.PrimaryKeyConstraint("digest", name=op.f("pk_access_tokens")),
    )
    op.create_index("ix_access_tokens_expiry", "access_tokens", ["expires_at"], unique=False)
    op.create_table(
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
        sa.CheckConstraint(
            "(status = 'ACCEPTED') = (queued OR due_at IS NOT NULL)",
            name=op.f("ck_executions_waiting"),
        ),
        sa.CheckConstraint(
            "(status = 'RUNNING') = (lease_ends_at IS NOT NULL)", name=op.f("ck_executions_lease")
        ),
        sa.CheckConstraint(
            "(trigger_type = 'SCHEDULED') = (scheduled_for IS NOT NULL)",
            name=op.f("ck_executions_slot"),
        ),
        sa.CheckConstraint(
            "status IN ('ACCEPTED', 'RUNNING') AND ended_at IS NULL OR ended_at IS NOT NULL AND status IN ('SUCCESS', 'FAILED', 'TIMED_OUT', 'CANCELLED', 'LOST', 'SKIPPED')",
            name=op.f("ck_executions_status"),
        ),
        sa.CheckConstraint(
            "trigger_type IN ('OPEN_API', 'MANUAL', 'SCHEDULED')",
            name=op.f("ck_executions_trigger_type"),
        ),
        sa.CheckConstraint(
            "key_digest IS NULL OR key_owner IS NOT NULL AND fingerprint IS NOT NULL AND key_expires_at IS NOT NULL",
            name=op.f("ck_executions_receipt"),
        ),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name=op.f("fk_executions_job_id")),
        sa.ForeignKeyConstraint(
            ["revision"], ["revisions.id"], name=op.f("fk_executions_revision")
        ),
        sa.PrimaryKeyConstraint("seq", name=op.f("pk_executions")),
        sa.UniqueConstraint("id", name=op.f("uq_executions_id")),
    )
    op.create_index(
        "ix_executions_due",
        "executions",
        ["due_at", "seq"],
        unique=False,
        sqlite_where=sa.text("due_at IS NOT NULL AND lane != 'device'"),
        postgresql_where=sa.text("due_at IS NOT NULL AND lane != 'device'"),
    )
    op.create_index(
        "ix_executions_due_device",
        "executions",
        ["due_at", "seq"],
        unique=False,
        sqlite_where=sa.text("due_at IS NOT NULL AND lane = 'device'"),
        postgresql_where=sa.text("due_at IS NOT NULL AND lane = 'device'"),
    )
    op.create_index(
        "ix_executions_ended",
        "executions",
        ["ended_at"],
        unique=False,
        sqlite_where=sa.text("ended_at IS NOT NULL"),
        postgresql_where=sa.text("ended_at IS NOT NULL"),
    )
    op.create_index("ix_executions_job", "executions", ["job_id", "seq"], unique=False)
    op.create_index(
        "ix_executions_outcome",
        "executions",
        ["job_id", "status", "seq"],
        unique=False,
        sqlite_where=sa.text("ended_at IS NOT NULL"),
        postgresql_where=sa.text("ended_at IS NOT NULL"),
    )
    op.create_index(
        "ix_executions_key",
        "executions",
        ["job_id", "key_owner", "key_digest"],
        unique=True,
        sqlite_where=sa.text("key_digest IS NOT NULL"),
        postgresql_where=sa.text("key_digest IS NOT NULL"),
    )
    op.create_index(
        "ix_executions_lease",
        "executions",
        ["lease_ends_at"],
        unique=False,
        sqlite_where=sa.text("lease_ends_at IS NOT NULL"),
        postgresql_where=sa.text("lease_ends_at IS NOT NULL"),
    )
    op.create_index(
        "ix_executions_open",
        "executions",
        ["job_id", "queued", "seq"],
        unique=False,
        sqlite_where=sa.text("ended_at IS NULL"),
        postgresql_where=sa.text("ended_at IS NULL"),
    )
    op.create_index(
        "ix_executions_slot",
        "executions",
        ["job_id", "scheduled_for"],
        unique=True,
        sqlite_where=sa.text("scheduled_for IS NOT NULL"),
        postgresql_where=sa.text("scheduled_for IS NOT NULL"),
    )
    op.create_index("ix_executions_status", "executions", ["tenant", "status", "seq"], unique=False)
    op.create_index("ix_executions_tenant", "executions", ["tenant", "seq"], unique=False)
    op.create_table(
        "claims",
        sa.Column("device_id", sa.Text(), nullable=False),
        sa.Column("key_digest", sa.LargeBinary(), nullable=False),
        sa.Column("execution_id", sa.Text(), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("result", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["device_id"], ["devices.id"], name=op.f("fk_claims_device_id")),
        sa.ForeignKeyConstraint(
            ["execution_id"],
            ["executions.id"],
            name=op.f("fk_claims_execution_id"),
            ondelete="CASCADE",
        ),
        sa.UniqueConstraint("device_id", "key_digest", name=op.f("uq_claims_device_id_key_digest")),
        sa.UniqueConstraint("execution_id", "attempt", name=op.f("uq_claims_execution_id_attempt")),
    )
    op.create_table(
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
        sa.CheckConstraint(
            "due_at IS NULL OR delivered_at IS NULL", name=op.f("ck_deliveries_settled")
        ),
        sa.ForeignKeyConstraint(
            ["execution_id"],
            ["executions.id"],
            name=op.f("fk_deliveries_execution_id"),
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["revision"], ["revisions.id"], name=op.f("fk_deliveries_revision")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_deliveries")),
        sa.UniqueConstraint(
            "execution_id", "webhook", name=op.f("uq_deliveries_execution_id_webhook")
        ),
    )
    op.create_index(
        "ix_deliveries_due",
        "deliveries",
        ["due_at"],
        unique=False,
        sqlite_where=sa.text("due_at IS NOT NULL"),
        postgresql_where=sa.text("due_at IS NOT NULL"),
    )
    op.create_table(
        "evidence",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("execution_id", sa.Text(), nullable=False),
        sa.Column("device_id", sa.Text(), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("file_name", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.CheckConstraint("length(sha256) = 64", name=op.f("ck_evidence_sha256")),
        sa.ForeignKeyConstraint(["device_id"], ["devices.id"], name=op.f("fk_evidence_device_id")),
        sa.ForeignKeyConstraint(
            ["execution_id"],
            ["executions.id"],
            name=op.f("fk_evidence_execution_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_evidence")),
        sa.UniqueConstraint(
            "execution_id",
            "device_id",
            "sha256",
            name=op.f("uq_evidence_execution_id_device_id_sha256"),
        ),
    )
    op.create_index("ix_evidence_sha256", "evidence", ["sha256"], unique=False)
    op.create_table(
        "output",
        sa.Column("execution_id", sa.Text(), nullable=False),
        sa.Column("start", sa.BigInteger(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["execution_id"],
            ["executions.id"],
            name=op.f("fk_output_execution_id"),
            ondelete="CASCADE",
        ),
        sa.UniqueConstraint("execution_id", "start", name=op.f("uq_output_execution_id_start")),
    )
    op.create_table(
        "totals",
        sa.Column("job_id", sa.BigInteger(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("executions", sa.BigInteger(), nullable=False),
        sa.Column("duration", sa.BigInteger(), nullable=False),
        sa.Column("last_ended_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name=op.f("fk_totals_job_id")),
        sa.PrimaryKeyConstraint("job_id", "status", name=op.f("pk_totals")),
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
