"""Indexes for filtering and sorting the lists. A run that succeeds writes to none of them."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"

CHANGES = "action != 'execution.start'"
INDEXES = {
    "ix_executions_failed": (
        "executions",
        ["tenant", "seq"],
        "(status = 'FAILED' OR status = 'TIMED_OUT' OR status = 'LOST')",
    ),
    "ix_audit_target": ("audit", ["tenant", "target", "time", "seq"], CHANGES),
    "ix_audit_action": ("audit", ["tenant", "action", "time", "seq"], CHANGES),
    "ix_tokens_expiry": ("tokens", ["tenant", "expires_at", "key_id"], "revoked_at IS NULL"),
    "ix_jobs_group": ("jobs", ["tenant", "job_group", "name"], None),
    "ix_jobs_upcoming": ("jobs", ["tenant", "next_fire_at", "name"], None),
    "ix_jobs_disabled": ("jobs", ["tenant", "name"], "NOT enabled"),
}


def upgrade() -> None:
    for name, (table, columns, condition) in INDEXES.items():
        where = sa.text(condition) if condition else None
        op.create_index(name, table, columns, sqlite_where=where, postgresql_where=where)


def downgrade() -> None:
    for name, (table, _, _) in INDEXES.items():
        op.drop_index(name, table)
