"""A claim takes a pool's slot, and an edit of a job reaches the executions that wait."""

import json

import sqlalchemy as sa
from alembic import op

from oncegate.adapters.sql.migrations import ddl

revision = "0018"
down_revision = "0017"

READY = "waiting_for IN ('worker', 'device')"


def upgrade() -> None:
    ddl.create_table(
        "reviews",
        sa.Column("job_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        ddl.primary_key("job_id"),
        ddl.foreign_key("job_id", "jobs.id"),
    )
    ddl.partial_index(
        "ix_executions_delayed", "executions", ["job_id", "run_at"], "run_at IS NOT NULL"
    )
    with op.batch_alter_table("pools") as pools:
        pools.drop_column("last_job_id")
    op.execute("""
        UPDATE executions SET due_at = coalesce(waiting_since, triggered_at),
            waiting_for = CASE runner WHEN 'device' THEN 'device' ELSE 'worker' END
        WHERE waiting_for = 'pool'
    """)
    # The review puts each execution's pool into its placement.
    op.execute("""
        INSERT INTO reviews (job_id, position)
        SELECT DISTINCT job_id, 0 FROM executions WHERE ended_at IS NULL
    """)


def downgrade() -> None:
    # A ready execution holds a slot there. One in each idle pool stays ready, and its end fills it.
    op.execute(f"""
        UPDATE executions SET waiting_for = 'pool', due_at = NULL
        WHERE pool IS NOT NULL AND {READY} AND seq NOT IN (
            SELECT min(CASE WHEN {READY} THEN seq END) FROM executions
            WHERE pool IS NOT NULL AND ({READY} OR status = 'RUNNING')
            GROUP BY tenant, pool HAVING count(lease_ends_at) = 0
        )
    """)  # noqa: S608
    _drop_pool_from_placements("jobs")
    _drop_pool_from_placements("executions")
    op.add_column("pools", sa.Column("last_job_id", sa.BigInteger()))
    op.execute("UPDATE pools SET last_job_id = 0")
    with op.batch_alter_table("pools") as pools:
        pools.alter_column("last_job_id", nullable=False)
    op.drop_index("ix_executions_delayed", "executions")
    op.drop_table("reviews")


def _drop_pool_from_placements(name: str) -> None:
    connection, table = op.get_bind(), sa.table(name, sa.column("placement"))
    for placement in connection.scalars(sa.select(table.c.placement).distinct()).all():
        fields = json.loads(placement)
        if fields.pop("pool", None) is not None:
            without = json.dumps(fields, separators=(",", ":"), ensure_ascii=False)
            same = table.c.placement == placement
            connection.execute(table.update().where(same).values(placement=without))
