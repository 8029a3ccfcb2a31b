"""The jobs whose latest result is bad, and indexes of what else the overview looks for."""

import sqlalchemy as sa
from alembic import op

from oncegate.adapters.sql.migrations import ddl

revision = "0014"
down_revision = "0013"

INDEXES = {
    "ix_deliveries_failed": ("deliveries", ["updated_at"], "error IS NOT NULL"),
    "ix_conditions_announced": ("conditions", ["kind", "announced_at"], "announced_at > 0"),
}


def upgrade() -> None:
    ddl.create_table(
        "troubles",
        sa.Column("job_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("execution_id", sa.Text(), nullable=True),
        sa.Column("executions", sa.BigInteger(), nullable=False),
        sa.Column("time", sa.BigInteger(), nullable=False),
        ddl.foreign_key("job_id", "jobs.id"),
        ddl.primary_key("job_id"),
    )
    op.create_index("ix_troubles_time", "troubles", ["tenant", "time"])
    op.execute(
        """INSERT INTO troubles (job_id, tenant, status, executions, time)
        SELECT job_id, tenant, min(status), 1, max(last_ended_at) FROM totals AS bad JOIN jobs ON jobs.id = job_id
        WHERE status IN ('FAILED', 'TIMED_OUT', 'LOST') AND last_ended_at > coalesce(
            (SELECT last_ended_at FROM totals WHERE job_id = bad.job_id AND status = 'SUCCESS'), 0)
        GROUP BY job_id, tenant"""
    )
    for name, definition in INDEXES.items():
        ddl.partial_index(name, *definition)


def downgrade() -> None:
    """Nothing is lost: the table only sums up the executions."""
    for name, (table, _, _) in INDEXES.items():
        op.drop_index(name, table)
    op.drop_table("troubles")
