"""The answers of a host's idempotent routes."""

import sqlalchemy as sa
from alembic import op

from oncegate.adapters.sql.migrations import ddl, require_empty

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    ddl.create_table(
        "replies",
        sa.Column("slot", sa.LargeBinary(), nullable=False),
        sa.Column("fingerprint", sa.LargeBinary(), nullable=False),
        sa.Column("holder", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("lease_ends_at", sa.BigInteger(), nullable=True),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.Column("pepper_id", sa.Text(), nullable=True),
        sa.Column("sealed", sa.LargeBinary(), nullable=True),
        ddl.check("lease", "(state = 'RUNNING') = (lease_ends_at IS NOT NULL)"),
        ddl.check("answer", "sealed IS NULL OR state = 'ANSWERED'"),
        ddl.check("state", "state IN ('RUNNING', 'ANSWERED', 'FAILED')"),
        ddl.check("pepper", "(sealed IS NULL) = (pepper_id IS NULL)"),
        ddl.check("slot", "length(slot) = 32"),
        ddl.primary_key("slot"),
    )
    op.create_index("ix_replies_expiry", "replies", ["expires_at"], unique=False)


def downgrade() -> None:
    require_empty(op.get_bind(), "replies")
    op.drop_table("replies")
