"""Alerts in the outbox, a record of each try, and the conditions that keep alerts few."""

import sqlalchemy as sa
from alembic import op

from oncegate.adapters.sql.migrations import ddl, require_empty
from oncegate.domain.errors import Conflict

revision = "0004"
down_revision = "0003"

_ADDED = {
    "kind": sa.Text,
    "receiver": sa.Text,
    "event": sa.Text,
    "created_at": sa.BigInteger,
    "updated_at": sa.BigInteger,
    "tries": sa.Text,
}

# Every earlier delivery is a webhook about the end of its execution. Its URL is encrypted, so its
# origin stands in for the receiver.
_FILL = """
UPDATE deliveries SET kind = 'webhook', receiver = origin, tries = '[]',
    (event, created_at, updated_at) = (
        SELECT CASE WHEN status IN ('FAILED', 'TIMED_OUT', 'LOST') THEN 'failure'
                    ELSE lower(status) END,
               coalesce(ended_at, triggered_at), coalesce(ended_at, triggered_at)
        FROM executions WHERE executions.id = deliveries.execution_id
    )
"""
_NEWER = """
SELECT 1 FROM deliveries
WHERE kind != 'webhook' OR tries != '[]'
    OR event NOT IN ('success', 'failure', 'cancelled', 'skipped')
LIMIT 1
"""


def upgrade() -> None:
    op.drop_index("ix_deliveries_due", "deliveries")
    for name, kind in _ADDED.items():
        op.add_column("deliveries", sa.Column(name, kind()))
    op.execute(_FILL)
    with op.batch_alter_table("deliveries") as table:
        table.drop_constraint("uq_deliveries_execution_id_webhook", type_="unique")
        table.alter_column("execution_id", nullable=True)
        table.alter_column("revision", nullable=True)
        for name in _ADDED:
            table.alter_column(name, nullable=False)
    op.create_index("ix_deliveries_execution", "deliveries", ["execution_id"])
    ddl.partial_index(
        "ix_deliveries_due", "deliveries", ["receiver", "due_at"], "due_at IS NOT NULL"
    )
    ddl.partial_index("ix_deliveries_updated", "deliveries", ["updated_at"], "due_at IS NOT NULL")
    ddl.create_table(
        "conditions",
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("since", sa.BigInteger(), nullable=False),
        sa.Column("occurrences", sa.BigInteger(), nullable=False),
        sa.Column("announced_at", sa.BigInteger(), nullable=True),
        sa.Column("expires_at", sa.BigInteger(), nullable=True),
        ddl.primary_key("kind", "subject"),
    )
    ddl.partial_index(
        "ix_conditions_expiry", "conditions", ["expires_at"], "expires_at IS NOT NULL"
    )


def downgrade() -> None:
    require_empty(op.get_bind(), "conditions")
    if op.get_bind().scalar(sa.text(_NEWER)):
        raise Conflict("Going back would drop the data in 'deliveries'; nothing was changed.")
    op.drop_table("conditions")
    for index in "ix_deliveries_execution", "ix_deliveries_due", "ix_deliveries_updated":
        op.drop_index(index, "deliveries")
    with op.batch_alter_table("deliveries") as table:
        for name in _ADDED:
            table.drop_column(name)
        table.alter_column("execution_id", nullable=False)
        table.alter_column("revision", nullable=False)
        table.create_unique_constraint(
            "uq_deliveries_execution_id_webhook", ["execution_id", "webhook"]
        )
    ddl.partial_index("ix_deliveries_due", "deliveries", ["due_at"], "due_at IS NOT NULL")
