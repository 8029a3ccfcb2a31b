"""Where each source was applied from, and the names that jobs have had."""

import sqlalchemy as sa
from alembic import op

revision = "0025"
down_revision = "0024"


def upgrade() -> None:
    op.create_table(
        "sources",
        sa.Column("tenant", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("path", sa.Text, nullable=False),
        sa.Column("mixed", sa.Boolean, nullable=False),
    )
    op.create_table(
        "former_names",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("job_id", sa.BigInteger, sa.ForeignKey("jobs.id"), nullable=False),
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
    )
    op.create_index("ix_former_names_job", "former_names", ["job_id"])
    op.create_index("ix_former_names_name", "former_names", ["tenant", "name", "id"])


def downgrade() -> None:
    """Jobs and grants keep their present names."""
    op.drop_table("former_names")
    op.drop_table("sources")
