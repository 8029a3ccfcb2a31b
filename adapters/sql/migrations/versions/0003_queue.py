"""Why an execution waits, where it may run and what caused it, as stored data."""

# ruff: noqa: S608 (the SQL is put together from this file's own constants)

import json
import re
from typing import Any

import sqlalchemy as sa
from alembic import op

from oncegate.adapters.sql.migrations import ddl, require_empty
from oncegate.domain.errors import Conflict

revision = "0003"
down_revision = "0002"

SORTED = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
WORKER, DEVICE, FUNCTION = "{}", '{"runner":"device"}', '{"runner":"function","function":"'

NEW_COLUMNS: dict[str, Any] = {
    "cause": sa.Text(),
    "runner": sa.Text(),
    "placement": SORTED,
    "waiting_for": sa.Text(),
    "waiting_since": sa.BigInteger(),
    "run_at": sa.BigInteger(),
    "pool": sa.Text(),
    "priority": sa.Integer(),
    "askers": sa.Text(),
}
OLD_INDEXES = {
    "slot": (["job_id", "scheduled_for"], "scheduled_for IS NOT NULL", True),
    "open": (["job_id", "queued", "seq"], "ended_at IS NULL", False),
    "due": (["due_at", "seq"], "due_at IS NOT NULL AND lane != 'device'", False),
    "due_device": (["due_at", "seq"], "due_at IS NOT NULL AND lane = 'device'", False),
}
NEW_INDEXES = {
    "slot": (["job_id", "scheduled_for"], "scheduled_for IS NOT NULL", False),
    "fired": (["job_id", "scheduled_for"], "cause = 'schedule' AND status != 'SKIPPED'", True),
    "open": (["job_id", "waiting_for", "seq"], "ended_at IS NULL", False),
    "ready": (
        ["runner", "tenant", "placement", "job_id", "seq", "attempt"],
        "waiting_for IN ('worker', 'device')",
        False,
    ),
    "pool": (
        ["tenant", "pool", "waiting_for", "priority", "job_id", "seq", "attempt"],
        "pool IS NOT NULL AND ended_at IS NULL",
        False,
    ),
    "due": (["due_at", "seq"], "waiting_for IN ('approval', 'time', 'retry')", False),
}
OLD_WAITING = "(status = 'ACCEPTED') = (queued OR due_at IS NOT NULL)"
NEW_WAITING = "(status = 'ACCEPTED') = (waiting_for IS NOT NULL) AND (waiting_for IS NULL OR waiting_for IN ('overlap', 'pool') OR due_at IS NOT NULL)"

# Reasons were stored as English alone. These get their codes, so that the console can translate them.
REASONS = {
    "command_exited": r"The command exited with code (?P<code>.+)\.",
    "timed_out": r"It ran past its timeout of (?P<timeout>.+)\.",
    "cancelled_waiting": r"Cancelled while it waited\.",
    "cancelled_running": r"Cancelled while it ran\.",
    "overlap_skipped": r"An earlier execution had not ended\.",
    "missed_slot": r"Missed while no scheduler was running\.",
    "lease_expired": r"Its lease ran out with no heartbeat\.",
    "worker_shut_down": r"Its worker shut down before it ended\.",
    "device_revoked": r"Its device was revoked\.",
    "device_timed_out": r"The device sent no result within the timeout\.",
}


def upgrade() -> None:
    op.add_column("jobs", sa.Column("placement", sa.Text()))
    op.add_column("jobs", sa.Column("cursor_moved_at", sa.BigInteger()))
    op.get_bind().exec_driver_sql(
        f"UPDATE jobs SET cursor_moved_at = last_fired_at, placement = {_placement('name')}"
    )
    with op.batch_alter_table("jobs") as jobs:
        jobs.alter_column("placement", nullable=False)
        jobs.drop_column("lane")

    ddl.drop_execution_indexes(OLD_INDEXES)
    for name, kind in NEW_COLUMNS.items():
        op.add_column("executions", sa.Column(name, kind))
    job_name = "(SELECT name FROM jobs WHERE jobs.id = executions.job_id)"
    op.get_bind().exec_driver_sql(
        f"""UPDATE executions SET
            cause = CASE WHEN trigger_type = 'OPEN_API' THEN 'token' WHEN trigger_type = 'SCHEDULED' THEN 'schedule'
                WHEN substr(actor, 1, 6) = 'admin:' THEN 'console' END,
            runner = CASE WHEN lane IN ('worker', 'device') THEN lane ELSE 'function' END,
            placement = {_placement(job_name)},
            waiting_for = CASE WHEN status != 'ACCEPTED' THEN NULL WHEN queued THEN 'overlap' WHEN attempt > 0 THEN 'retry'
                WHEN lane = 'device' THEN 'device' ELSE 'worker' END,
            waiting_since = CASE WHEN status = 'ACCEPTED' THEN triggered_at END
        """
    )
    with op.batch_alter_table("executions") as executions:
        ddl.replace_checks(executions, "executions", {"waiting": NEW_WAITING})
        executions.alter_column("runner", nullable=False)
        executions.alter_column("placement", nullable=False)
        executions.drop_column("lane")
        executions.drop_column("queued")
    ddl.create_execution_indexes(NEW_INDEXES)
    _add_reason_codes()
    ddl.create_table(
        "pools",
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("name", SORTED, nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("last_job_id", sa.BigInteger(), nullable=False),
        ddl.primary_key("tenant", "name"),
    )
    ddl.create_table(
        "rollouts",
        *(
            sa.Column(name, sa.Text(), nullable=False)
            for name in ("id", "tenant", "source", "actor")
        ),
        sa.Column("started_at", sa.BigInteger(), nullable=False),
        sa.Column("pepper_id", sa.Text(), nullable=False),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
        ddl.primary_key("id"),
        ddl.unique("tenant", "source"),
    )
    ddl.create_table(
        "workers",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("claimant", sa.Text(), nullable=False),
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("concurrency", sa.Integer(), nullable=False),
        sa.Column("started_at", sa.BigInteger(), nullable=False),
        sa.Column("seen_at", sa.BigInteger(), nullable=False),
        ddl.primary_key("name"),
    )


def downgrade() -> None:
    _require_plain()
    require_empty(op.get_bind(), "rollouts", "pools")
    op.drop_table("pools")
    op.drop_table("rollouts")
    op.drop_table("workers")
    ddl.drop_execution_indexes(NEW_INDEXES)
    op.add_column("executions", sa.Column("lane", sa.Text()))
    op.add_column("executions", sa.Column("queued", sa.Boolean()))
    job_name = "(SELECT name FROM jobs WHERE jobs.id = executions.job_id)"
    op.get_bind().exec_driver_sql(
        f"UPDATE executions SET lane = {_lane(job_name)}, queued = (coalesce(waiting_for, '') = 'overlap')"
    )
    with op.batch_alter_table("executions") as executions:
        ddl.replace_checks(executions, "executions", {"waiting": OLD_WAITING})
        executions.alter_column("lane", nullable=False)
        executions.alter_column("queued", nullable=False)
        for name in NEW_COLUMNS:
            executions.drop_column(name)
    ddl.create_execution_indexes(OLD_INDEXES)

    op.add_column("jobs", sa.Column("lane", sa.Text()))
    op.get_bind().exec_driver_sql(f"UPDATE jobs SET lane = {_lane('name')}")
    with op.batch_alter_table("jobs") as jobs:
        jobs.alter_column("lane", nullable=False)
        jobs.drop_column("placement")
        jobs.drop_column("cursor_moved_at")


def _placement(job_name: str) -> str:
    return f"""CASE lane WHEN 'worker' THEN '{WORKER}' WHEN 'device' THEN '{DEVICE}' ELSE '{FUNCTION}' || {job_name} || '"}}' END"""


def _lane(job_name: str) -> str:
    return f"""CASE WHEN placement = '{DEVICE}' THEN 'device' WHEN substr(placement, 1, {len(FUNCTION)}) = '{FUNCTION}'
        THEN 'function:' || {job_name} || ':' || tenant ELSE 'worker' END"""


def _require_plain() -> None:
    """The earlier program would ignore a placement, and run a command as the wrong user."""
    connection = op.get_bind()
    in_use = "SELECT placement FROM jobs WHERE NOT pruned UNION SELECT placement FROM executions WHERE ended_at IS NULL"
    if any(
        json.loads(text).keys() - {"runner", "function"}
        for text in connection.scalars(sa.text(in_use))
    ):
        raise Conflict("Going back would drop where jobs may run; nothing was changed.")
    waiting = "SELECT 1 FROM executions WHERE waiting_for IN ('approval', 'time', 'pool')"
    rules = map(json.loads, connection.scalars(sa.text("SELECT rules FROM jobs")))
    if connection.scalar(sa.text(waiting)) or any(map(_is_new, rules)):
        raise Conflict(
            "Going back would drop rules of jobs, such as approval; nothing was changed."
        )
    repeated = "SELECT 1 FROM executions WHERE scheduled_for IS NOT NULL GROUP BY job_id, scheduled_for HAVING count(*) > 1"
    if connection.scalar(sa.text(repeated)):
        raise Conflict("Going back would drop a second execution of one slot; nothing was changed.")


def _is_new(rules: dict[str, Any]) -> bool:
    """Whether the earlier program would fail to read these rules, or would run the job unchecked."""
    return bool(
        rules.get("approval")
        or rules["overlap"] == "latest"
        or isinstance(rules["schedule"], list)
        or rules["schedule"] == "@reboot"
        or any(
            each["type"] in ("date", "list")
            or each.get("min") is not None
            or each.get("max") is not None
            for each in rules["params"]
        )
    )


def _add_reason_codes() -> None:
    connection, last = op.get_bind(), 0
    batch = sa.text(
        "SELECT seq, events FROM executions WHERE seq > :last AND events LIKE :reasoned ORDER BY seq LIMIT 1000"
    )
    while rows := connection.execute(batch, {"last": last, "reasoned": '%"reason":"%'}).all():
        changes = [
            {"seq": seq, "events": json.dumps(list(map(_coded, json.loads(events))))}
            for seq, events in rows
        ]
        connection.execute(
            sa.text("UPDATE executions SET events = :events WHERE seq = :seq"), changes
        )
        last = rows[-1].seq


def _coded(event: dict[str, object]) -> dict[str, object]:
    for code, pattern in REASONS.items():
        if found := re.fullmatch(pattern, str(event["reason"])):
            return event | {"code": code, "arguments": found.groupdict()}
    return event
