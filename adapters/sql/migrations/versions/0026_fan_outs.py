"""Fan-outs: the indexes of items, the length of each list, and the encrypted lists."""

import sqlalchemy as sa
from alembic import op

from oncegate.adapters.sql.migrations import ddl
from oncegate.domain.errors import Conflict

revision = "0026"
down_revision = "0025"

COLUMNS = "item", "item_count", "nested_items"
INDEXES: ddl.Indexes = {
    "item": (["parent_id", "item"], "item IS NOT NULL", True),
    "children": (["parent_id", "status", "item"], "parent_id IS NOT NULL", False),
}
OLD_KINDS = "kind IN ('params', 'fingerprint', 'result')"
FAN_OUTS = """SELECT 1 FROM executions
    WHERE item IS NOT NULL OR plan != replace(plan, '"fan_out":{"max_parallel"', '') LIMIT 1"""


def upgrade() -> None:
    for name in COLUMNS:
        op.add_column("executions", sa.Column(name, sa.Integer))
    ddl.create_execution_indexes(INDEXES)
    _allow_kinds(f"{OLD_KINDS} OR substr(kind, 1, 5) = 'list-'")


def downgrade() -> None:
    if op.get_bind().exec_driver_sql(FAN_OUTS).first():
        raise Conflict("Going back would drop the items of fan-outs; nothing was changed.")
    _allow_kinds(OLD_KINDS)
    ddl.drop_execution_indexes(INDEXES)
    for name in COLUMNS:
        op.drop_column("executions", name)


def _allow_kinds(condition: str) -> None:
    with op.batch_alter_table("execution_secrets") as secrets:
        ddl.replace_checks(secrets, "execution_secrets", {"kind": condition})
