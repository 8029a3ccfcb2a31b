"""The files that jobs leave, as evidence of an attempt, and the totals of CPU time and memory."""

import sqlalchemy as sa
from alembic import op

from oncegate.domain.errors import Conflict

revision = "0021"
down_revision = "0020"

ONCE_FOR_DEVICE = "uq_evidence_execution_id_device_id_sha256"
ATTACHED = sa.text("attempt IS NULL")


def upgrade() -> None:
    op.add_column(
        "totals", sa.Column("cpu_time", sa.BigInteger, nullable=False, server_default="0")
    )
    op.add_column("totals", sa.Column("peak_memory", sa.BigInteger))
    with op.batch_alter_table("evidence") as evidence:
        evidence.add_column(sa.Column("attempt", sa.Integer))
        evidence.alter_column("device_id", nullable=True)
        evidence.drop_constraint(op.f(ONCE_FOR_DEVICE), type_="unique")
    op.create_index(
        "ix_evidence_name", "evidence", ["execution_id", "attempt", "file_name"], unique=True
    )
    op.create_index(
        "ix_evidence_attached",
        "evidence",
        ["execution_id", "device_id", "sha256"],
        unique=True,
        sqlite_where=ATTACHED,
        postgresql_where=ATTACHED,
    )


def downgrade() -> None:
    if op.get_bind().scalar(sa.text("SELECT 1 FROM evidence WHERE attempt IS NOT NULL LIMIT 1")):
        raise Conflict(
            "The database holds files that jobs left, which an earlier version cannot keep. "
            "Restore a backup from before the upgrade instead."
        )
    op.drop_index("ix_evidence_attached", "evidence")
    op.drop_index("ix_evidence_name", "evidence")
    with op.batch_alter_table("evidence") as evidence:
        evidence.drop_column("attempt")
        evidence.alter_column("device_id", nullable=False)
        evidence.create_unique_constraint(
            op.f(ONCE_FOR_DEVICE), ["execution_id", "device_id", "sha256"]
        )
    op.drop_column("totals", "peak_memory")
    op.drop_column("totals", "cpu_time")
