"""Devices of the kind `worker`, with their labels."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from oncegate.domain.errors import Conflict

revision = "0024"
down_revision = "0023"

ACTIVE_WORKER = sa.text("kind = 'worker' AND revoked_at IS NULL")


def upgrade() -> None:
    op.add_column("devices", sa.Column("labels", sa.Text, nullable=False, server_default="[]"))
    with op.batch_alter_table("devices") as devices:
        _replace_check(devices, "kind IN ('direct', 'paired', 'worker')")
    op.create_index(
        "ix_devices_worker",
        "devices",
        ["tenant", "name"],
        unique=True,
        sqlite_where=ACTIVE_WORKER,
        postgresql_where=ACTIVE_WORKER,
    )


def downgrade() -> None:
    if op.get_bind().scalar(sa.text("SELECT 1 FROM devices WHERE kind = 'worker'")):
        raise Conflict("Going back would drop the enrolled workers; nothing was changed.")
    op.drop_index("ix_devices_worker", "devices")
    with op.batch_alter_table("devices") as devices:
        _replace_check(devices, "kind IN ('direct', 'paired')")
        devices.drop_column("labels")


def _replace_check(devices: Any, condition: str) -> None:
    devices.drop_constraint(op.f("ck_devices_kind"), type_="check")
    devices.create_check_constraint(op.f("ck_devices_kind"), condition)
