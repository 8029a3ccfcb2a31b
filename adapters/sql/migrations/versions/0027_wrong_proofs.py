"""When each hook last answered a wrong proof."""

import sqlalchemy as sa
from alembic import op

revision = "0027"
down_revision = "0026"


def upgrade() -> None:
    op.add_column("hooks", sa.Column("last_wrong_proof_at", sa.BigInteger))


def downgrade() -> None:
    op.drop_column("hooks", "last_wrong_proof_at")
