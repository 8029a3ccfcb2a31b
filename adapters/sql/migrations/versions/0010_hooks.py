"""Hooks and their deliveries."""

import sqlalchemy as sa
from alembic import op

from oncegate.adapters.sql.migrations import ddl, require_empty

revision = "0010"
down_revision = "0009"

_TABLES = "hook_deliveries", "hook_receipts", "subscriptions", "hooks"


def upgrade() -> None:
    ddl.create_table(
        "hooks",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("provider", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("generation", sa.Integer(), nullable=False),
        sa.Column("overlap_ends_at", sa.BigInteger(), nullable=True),
        sa.Column("revoked_at", sa.BigInteger(), nullable=True),
        sa.Column("wrong_proofs", sa.BigInteger(), nullable=False),
        sa.Column("busy_answers", sa.BigInteger(), nullable=False),
        sa.Column("pepper_id", sa.Text(), nullable=True),
        sa.Column("sealed", sa.LargeBinary(), nullable=True),
        ddl.check("secret", "(sealed IS NULL) = (revoked_at IS NOT NULL)"),
        ddl.check("pepper", "(sealed IS NULL) = (pepper_id IS NULL)"),
        ddl.primary_key("id"),
    )
    op.create_index("ix_hooks_name", "hooks", ["tenant", "name"])
    ddl.partial_index(
        "ix_hooks_active", "hooks", ["tenant", "name"], "revoked_at IS NULL", unique=True
    )
    ddl.create_table(
        "subscriptions",
        sa.Column("job_id", sa.BigInteger(), nullable=False),
        sa.Column("hook", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        ddl.foreign_key("job_id", "jobs.id"),
        ddl.primary_key("job_id", "hook"),
    )
    op.create_index("ix_subscriptions_hook", "subscriptions", ["tenant", "hook", "job_id"])
    ddl.create_table(
        "hook_receipts",
        sa.Column("hook_id", sa.Text(), nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("event", sa.Text(), nullable=True),
        sa.Column("started", sa.Boolean(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=True),
        ddl.foreign_key("hook_id", "hooks.id"),
        ddl.primary_key("hook_id", "digest"),
    )
    ddl.partial_index(
        "ix_hook_receipts_expiry", "hook_receipts", ["expires_at"], "expires_at IS NOT NULL"
    )
    ddl.create_table(
        "hook_deliveries",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("hook_id", sa.Text(), nullable=False),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.Column("event", sa.Text(), nullable=True),
        sa.Column("verdicts", sa.Text(), nullable=False),
        ddl.foreign_key("hook_id", "hooks.id"),
        ddl.primary_key("seq"),
    )
    op.create_index("ix_hook_deliveries_hook", "hook_deliveries", ["hook_id", "seq"])


def downgrade() -> None:
    for table in _TABLES:
        require_empty(op.get_bind(), table)
        op.drop_table(table)
