"""Where each source was applied from, and the names that jobs have had."""

import sqlalchemy as sa
from alembic import op

from oncegate.adapters.sql.migrations import ddl

revision = "0025"
down_revision = "0024"


def upgrade() -> None:
    ddl.create_table(
        "sources",
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("mixed", sa.Boolean(), nullable=False),
        ddl.primary_key("tenant", "name"),
    )
    ddl.create_table(
        "former_names",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("job_id", sa.BigInteger(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        ddl.primary_key("id"),
        ddl.foreign_key("job_id", "jobs.id"),
    )
    op.create_index("ix_former_names_job", "former_names", ["job_id"])
    op.create_index("ix_former_names_name", "former_names", ["tenant", "name", "id"])


def downgrade() -> None:
    """Jobs and grants keep their present names."""
    op.drop_table("former_names")
    op.drop_table("sources")
