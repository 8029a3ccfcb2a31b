"""Marks that take kept executions out of retention's search, and an index of evidence by owner."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("executions", sa.Column("kept_until", sa.BigInteger))
    op.add_column(
        "executions",
        sa.Column("kept_for_evidence", sa.Boolean, nullable=False, server_default=sa.false()),
    )
    op.drop_index("ix_executions_ended", "executions")
    op.execute(
        "UPDATE executions SET kept_for_evidence = true "
        "WHERE id IN (SELECT execution_id FROM evidence)"
    )
    op.execute(
        "CREATE INDEX ix_executions_retention ON executions (job_id, kept_for_evidence, ended_at) "
        "WHERE ended_at IS NOT NULL AND kept_until IS NULL"
    )
    op.execute(
        "CREATE INDEX ix_executions_kept ON executions (kept_until) WHERE kept_until IS NOT NULL"
    )
    op.create_index("ix_evidence_owner", "evidence", ["tenant", "device_id", "size"])


def downgrade() -> None:
    op.drop_index("ix_evidence_owner", "evidence")
    op.drop_index("ix_executions_kept", "executions")
    op.drop_index("ix_executions_retention", "executions")
    op.drop_column("executions", "kept_for_evidence")
    op.drop_column("executions", "kept_until")
    op.execute(
        "CREATE INDEX ix_executions_ended ON executions (ended_at) WHERE ended_at IS NOT NULL"
    )
