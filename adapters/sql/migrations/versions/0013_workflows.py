"""Workflows and results."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from oncegate.adapters.sql.migrations import ddl
from oncegate.domain.errors import Conflict

revision = "0013"
down_revision = "0012"


COLUMNS: dict[str, Any] = {
    "result": sa.Text(),
    "parent_id": sa.Text(),
    "step": sa.Text(),
    "plan": sa.Text(),
    "deferred_at": sa.BigInteger(),
}
PARENT = "fk_executions_parent_id"
RETENTION = ["job_id", "kept_for_evidence", "ended_at"]
OLD_INDEXES: ddl.Indexes = {
    "due": (["due_at", "seq"], "waiting_for IN ('approval', 'time', 'retry')", False),
    "retention": (RETENTION, "ended_at IS NOT NULL AND kept_until IS NULL", False),
}
NEW_INDEXES: ddl.Indexes = {
    "due": (
        ["due_at", "seq"],
        "(waiting_for = 'approval' OR waiting_for = 'time' OR waiting_for = 'retry' OR waiting_for = 'steps')",
        False,
    ),
    "retention": (
        RETENTION,
        "ended_at IS NOT NULL AND kept_until IS NULL AND parent_id IS NULL",
        False,
    ),
    "step": (["parent_id", "step"], "parent_id IS NOT NULL", True),
    "workflows": (["deferred_at"], "waiting_for = 'steps'", False),
}
OLD_CHECKS = {
    "trigger_type": "trigger_type IN ('OPEN_API', 'MANUAL', 'SCHEDULED')",
    "status": "status IN ('ACCEPTED', 'RUNNING') AND ended_at IS NULL OR ended_at IS NOT NULL AND status IN ('SUCCESS', 'FAILED', 'TIMED_OUT', 'CANCELLED', 'LOST', 'SKIPPED')",
    "lease": "(status = 'RUNNING') = (lease_ends_at IS NOT NULL)",
    "waiting": "(status = 'ACCEPTED') = (waiting_for IS NOT NULL) AND (waiting_for IS NULL OR waiting_for IN ('overlap', 'pool') OR due_at IS NOT NULL)",
}
NEW_CHECKS = {
    # These two mean what they meant. SQLite checks OR faster than a long IN.
    "trigger_type": "(trigger_type = 'OPEN_API' OR trigger_type = 'MANUAL' OR trigger_type = 'SCHEDULED')",
    "status": "status IN ('ACCEPTED', 'RUNNING') AND ended_at IS NULL OR ended_at IS NOT NULL AND (status = 'SUCCESS' OR status = 'FAILED' OR status = 'TIMED_OUT' OR status = 'CANCELLED' OR status = 'LOST' OR status = 'SKIPPED')",
    "lease": "(status = 'RUNNING' AND waiting_for IS NULL) = (lease_ends_at IS NOT NULL)",
    "waiting": "CASE WHEN waiting_for IS NULL THEN status != 'ACCEPTED' WHEN waiting_for = 'steps' THEN status = 'RUNNING' ELSE status = 'ACCEPTED' AND (waiting_for IN ('overlap', 'pool') OR due_at IS NOT NULL) END",
}


def upgrade() -> None:
    ddl.drop_execution_indexes(OLD_INDEXES)
    for name, kind in COLUMNS.items():
        op.add_column("executions", sa.Column(name, kind))
    with op.batch_alter_table("executions") as executions:
        ddl.replace_checks(executions, "executions", NEW_CHECKS)
        executions.create_foreign_key(
            op.f(PARENT), "executions", ["parent_id"], ["id"], ondelete="SET NULL"
        )
    ddl.create_execution_indexes(NEW_INDEXES)


def downgrade() -> None:
    used = """SELECT 1 FROM executions WHERE result IS NOT NULL OR step IS NOT NULL OR runner = 'workflow'
        UNION ALL SELECT 1 FROM jobs WHERE placement LIKE :workflow LIMIT 1"""
    if op.get_bind().scalar(sa.text(used), {"workflow": '{"runner":"workflow"%'}):
        raise Conflict("Going back would drop workflows or results; nothing was changed.")
    ddl.drop_execution_indexes(NEW_INDEXES)
    with op.batch_alter_table("executions") as executions:
        ddl.replace_checks(executions, "executions", OLD_CHECKS)
        executions.drop_constraint(op.f(PARENT), type_="foreignkey")
        for name in COLUMNS:
            executions.drop_column(name)
    ddl.create_execution_indexes(OLD_INDEXES)
