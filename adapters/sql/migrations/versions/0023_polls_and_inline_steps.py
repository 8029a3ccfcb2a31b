"""Executions that poll, and the jobs that hold a workflow's inline steps."""

import sqlalchemy as sa
from alembic import op

from oncegate.domain.errors import Conflict

revision = "0023"
down_revision = "0022"

INLINE = sa.text("workflow IS NOT NULL")
IN_USE = """
    SELECT 1 FROM jobs
    WHERE workflow IS NOT NULL OR NOT pruned AND rules LIKE '%"choices_from":{%'
    UNION ALL SELECT 1 FROM executions WHERE events LIKE '%"try_later"%'
"""


def upgrade() -> None:
    op.add_column("executions", sa.Column("polls", sa.Integer, nullable=False, server_default="0"))
    op.add_column(
        "executions", sa.Column("polling", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.add_column("jobs", sa.Column("workflow", sa.Text))
    op.create_index(
        "ix_jobs_inline",
        "jobs",
        ["tenant", "workflow"],
        sqlite_where=INLINE,
        postgresql_where=INLINE,
    )


def downgrade() -> None:
    if op.get_bind().scalar(sa.text(IN_USE)):
        raise Conflict(
            "The database holds inline steps, choices from a result or executions that polled, "
            "which an earlier version cannot keep. Restore a backup from before the upgrade instead."
        )
    op.drop_index("ix_jobs_inline", "jobs")
    op.drop_column("jobs", "workflow")
    op.drop_column("executions", "polling")
    op.drop_column("executions", "polls")
