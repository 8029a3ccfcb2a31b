"""The answers of a host's idempotent routes."""

import sqlalchemy as sa
from alembic import op

from oncegate.adapters.sql.migrations import require_empty

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "replies",
        sa.Column("slot", sa.LargeBinary(), nullable=False),
        sa.Column("fingerprint", sa.LargeBinary(), nullable=False),
        sa.Column("holder", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("lease_ends_at", sa.BigInteger(), nullable=True),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.Column("pepper_id", sa.Text(), nullable=True),
        sa.Column("sealed", sa.LargeBinary(), nullable=True),
        sa.CheckConstraint(
            "(state = 'RUNNING') = (lease_ends_at IS NOT NULL)", name=op.f("ck_replies_lease")
        ),
        sa.CheckConstraint("sealed IS NULL OR state = 'ANSWERED'", name=op.f("ck_replies_answer")),
        sa.CheckConstraint(
            "state IN ('RUNNING', 'ANSWERED', 'FAILED')", name=op.f("ck_replies_state")
        ),
        sa.CheckConstraint(
            "(sealed IS NULL) = (pepper_id IS NULL)", name=op.f("ck_replies_pepper")
        ),
        sa.CheckConstraint("length(slot) = 32", name=op.f("ck_replies_slot")),
        sa.PrimaryKeyConstraint("slot", name=op.f("pk_replies")),
    )
    op.create_index("ix_replies_expiry", "replies", ["expires_at"], unique=False)


def downgrade() -> None:
    require_empty(op.get_bind(), "replies")
    op.drop_table("replies")
