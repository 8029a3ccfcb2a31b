"""Hooks and their deliveries."""

import sqlalchemy as sa
from alembic import op

from oncegate.adapters.sql.migrations import require_empty

revision = "0010"
down_revision = "0009"

_TABLES = "hook_deliveries", "hook_receipts", "subscriptions", "hooks"


def upgrade() -> None:
    op.create_table(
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
        sa.CheckConstraint(
            "(sealed IS NULL) = (revoked_at IS NOT NULL)", name=op.f("ck_hooks_secret")
        ),
        sa.CheckConstraint("(sealed IS NULL) = (pepper_id IS NULL)", name=op.f("ck_hooks_pepper")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_hooks")),
    )
    op.create_index("ix_hooks_name", "hooks", ["tenant", "name"])
    _partial_index(
        "ix_hooks_active", "hooks", ["tenant", "name"], "revoked_at IS NULL", unique=True
    )
    op.create_table(
        "subscriptions",
        sa.Column("job_id", sa.BigInteger(), nullable=False),
        sa.Column("hook", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name=op.f("fk_subscriptions_job_id")),
        sa.PrimaryKeyConstraint("job_id", "hook", name=op.f("pk_subscriptions")),
    )
    op.create_index("ix_subscriptions_hook", "subscriptions", ["tenant", "hook", "job_id"])
    op.create_table(
        "hook_receipts",
        sa.Column("hook_id", sa.Text(), nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("event", sa.Text(), nullable=True),
        sa.Column("started", sa.Boolean(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(["hook_id"], ["hooks.id"], name=op.f("fk_hook_receipts_hook_id")),
        sa.PrimaryKeyConstraint("hook_id", "digest", name=op.f("pk_hook_receipts")),
    )
    _partial_index(
        "ix_hook_receipts_expiry", "hook_receipts", ["expires_at"], "expires_at IS NOT NULL"
    )
    op.create_table(
        "hook_deliveries",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("hook_id", sa.Text(), nullable=False),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.Column("event", sa.Text(), nullable=True),
        sa.Column("verdicts", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["hook_id"], ["hooks.id"], name=op.f("fk_hook_deliveries_hook_id")),
        sa.PrimaryKeyConstraint("seq", name=op.f("pk_hook_deliveries")),
    )
    op.create_index("ix_hook_deliveries_hook", "hook_deliveries", ["hook_id", "seq"])


def downgrade() -> None:
    for table in _TABLES:
        require_empty(op.get_bind(), table)
        op.drop_table(table)


def _partial_index(
    name: str, table: str, columns: list[str], where: str, unique: bool = False
) -> None:
    only = sa.text(where)
    op.create_index(name, table, columns, unique=unique, sqlite_where=only, postgresql_where=only)
