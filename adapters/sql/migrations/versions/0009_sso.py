"""Identities from single sign-on, and the states of finished sign-ins."""

import sqlalchemy as sa
from alembic import op

from oncegate.adapters.sql.migrations import ddl, require_empty

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    ddl.create_table(
        "identities",
        sa.Column("user_id", sa.Text, nullable=False),
        sa.Column("issuer", sa.Text, nullable=False),
        sa.Column("subject", sa.Text, nullable=False),
        sa.Column("decision", sa.LargeBinary),
        ddl.foreign_key("user_id", "users.id"),
        ddl.primary_key("user_id"),
        ddl.unique("issuer", "subject"),
    )
    ddl.create_table(
        "spent_states",
        sa.Column("digest", sa.LargeBinary, nullable=False),
        sa.Column("expires_at", sa.BigInteger, nullable=False),
        ddl.primary_key("digest"),
    )
    op.create_index("ix_spent_states_expiry", "spent_states", ["expires_at"])


def downgrade() -> None:
    require_empty(op.get_bind(), "identities")
    op.drop_table("spent_states")
    op.drop_table("identities")
