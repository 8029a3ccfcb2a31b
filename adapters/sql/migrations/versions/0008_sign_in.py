"""Second factors, and each session's origin and last activity."""

import sqlalchemy as sa
from alembic import op

from oncegate.adapters.sql.migrations import ddl
from oncegate.domain.errors import Conflict

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    ddl.create_table(
        "second_factors",
        sa.Column("user_id", sa.Text, nullable=False),
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("pepper_id", sa.Text),
        sa.Column("sealed", sa.LargeBinary),
        sa.Column("enrolled_at", sa.BigInteger, nullable=False),
        sa.Column("last_step", sa.BigInteger, nullable=False),
        sa.Column("recovery_digests", sa.Text, nullable=False),
        sa.Column("wrong_codes", sa.Integer, nullable=False),
        sa.Column("paused_until", sa.BigInteger),
        ddl.primary_key("user_id"),
        ddl.foreign_key("user_id", "users.id"),
    )
    op.add_column("sessions", sa.Column("address", sa.Text))
    op.add_column("sessions", sa.Column("user_agent", sa.Text))
    op.add_column("sessions", sa.Column("last_active_at", sa.BigInteger))
    op.create_index("ix_sessions_user", "sessions", ["user_id", "expires_at"])


def downgrade() -> None:
    if op.get_bind().scalar(sa.text("SELECT 1 FROM second_factors WHERE sealed IS NOT NULL")):
        raise Conflict("Going back would drop people's second factors; nothing was changed.")
    op.drop_index("ix_sessions_user", "sessions")
    for column in "last_active_at", "user_agent", "address":
        op.drop_column("sessions", column)
    op.drop_table("second_factors")
