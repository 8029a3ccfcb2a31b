"""Pauses and calendars."""

import sqlalchemy as sa
from alembic import op

from oncegate.adapters.sql.migrations import ddl, require_empty
from oncegate.domain.errors import Conflict

revision = "0022"
down_revision = "0021"

SORTED = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    ddl.create_table(
        "pauses",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("job_id", sa.BigInteger()),
        sa.Column("job_group", sa.Text()),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("started_at", sa.BigInteger(), nullable=False),
        sa.Column("ends_at", sa.BigInteger()),
        sa.Column("stage", sa.Text(), nullable=False),
        ddl.primary_key("id"),
        ddl.foreign_key("job_id", "jobs.id"),
    )
    ddl.partial_index("ix_pauses_current", "pauses", ["tenant"], "stage != 'past'")
    ddl.create_table(
        "calendars",
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("name", SORTED, nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("days", sa.Text(), nullable=False),
        ddl.primary_key("tenant", "name"),
    )


def downgrade() -> None:
    require_empty(op.get_bind(), "calendars")
    # An earlier release cannot read such a job, even if it has been pruned.
    with_params = """SELECT name FROM jobs WHERE rules LIKE '%{"cron"%'"""
    if job := op.get_bind().scalar(sa.text(with_params)):
        raise Conflict(
            f"Going back would lose the parameters in the schedule of the job {job!r}; apply the "
            "job without them first. Nothing was changed."
        )
    paused = """
        SELECT 1 FROM pauses WHERE stage IN ('begun', 'reviewed')
        UNION ALL SELECT 1 FROM executions WHERE waiting_for = 'pause'
    """
    if op.get_bind().scalar(sa.text(paused)):
        raise Conflict(
            "Going back would end a pause or strand its runs. Resume first, and let a worker "
            "release them; nothing was changed."
        )
    op.drop_table("calendars")
    op.drop_table("pauses")
