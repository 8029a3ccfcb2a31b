"""What an execution reruns, lines of resumes, and the slots whose outcome is forgotten."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from oncegate.adapters.sql.migrations import ddl
from oncegate.domain.errors import Conflict

revision = "0016"
down_revision = "0015"

COLUMNS: dict[str, Any] = {
    "rerun_of": sa.Text(),
    "reruns_own_slot": sa.Boolean(),
    "latest_resume": sa.Text(),
}
INDEXED = "rerun_of", "latest_resume"
OLD_CHECK = "(trigger_type = 'SCHEDULED') = (scheduled_for IS NOT NULL)"
NEW_CHECK = "trigger_type != 'SCHEDULED' OR scheduled_for IS NOT NULL"

# A job has lost successes if its total is larger than the number that are stored. Retention deletes
# in the order of `ended_at`, so those ended before any execution that it has not looked at yet.
PURGED = """INSERT INTO forgotten_slots (job_id, cause, first_slot, last_slot)
    SELECT job_id, 'retention', 0, coalesce(
        (SELECT min(ended_at) FROM executions WHERE job_id = totals.job_id AND ended_at < last_ended_at
            AND step IS NULL AND kept_until IS NULL AND NOT kept_for_evidence),
        last_ended_at)
    FROM totals WHERE status = 'SUCCESS' AND totals.executions >
        (SELECT count(*) FROM executions WHERE job_id = totals.job_id AND status = 'SUCCESS')"""
# The only trace of a resume is in its kept steps: "Its success in ID was kept."
RESUMES = """SELECT DISTINCT resume.seq, resume.id, earlier.id FROM executions AS kept
    JOIN executions AS resume ON resume.id = kept.parent_id
    JOIN executions AS earlier ON earlier.id = substr(kept.reason, 16, 36) AND earlier.job_id = resume.job_id
    WHERE kept.status = 'SKIPPED' AND kept.result IS NOT NULL ORDER BY resume.seq"""


def upgrade() -> None:
    for name, kind in COLUMNS.items():
        op.add_column("executions", sa.Column(name, kind))
    with op.batch_alter_table("executions") as executions:
        ddl.replace_checks(executions, "executions", {"slot": NEW_CHECK})
    if op.get_bind().dialect.name == "sqlite":
        # Rebuilding the table made its indexes in a random order. Of two that it rates alike,
        # SQLite uses the newer, and this one must win over `ix_executions_tenant`.
        failed = sa.text("(status = 'FAILED' OR status = 'TIMED_OUT' OR status = 'LOST')")
        op.drop_index("ix_executions_failed", "executions")
        op.create_index(
            "ix_executions_failed", "executions", ["tenant", "seq"], sqlite_where=failed
        )
    for name in INDEXED:
        ddl.partial_index(f"ix_executions_{name}", "executions", [name], f"{name} IS NOT NULL")
    ddl.create_table(
        "forgotten_slots",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("job_id", sa.BigInteger(), nullable=True),
        sa.Column("cause", sa.Text(), nullable=False),
        sa.Column("first_slot", sa.BigInteger(), nullable=False),
        sa.Column("last_slot", sa.BigInteger(), nullable=False),
        ddl.foreign_key("job_id", "jobs.id"),
        ddl.primary_key("id"),
    )
    op.create_index("ix_forgotten_slots_job", "forgotten_slots", ["job_id", "cause"])
    op.execute(PURGED)
    _link_resumes()


def downgrade() -> None:
    """The links between executions are dropped. The executions themselves stay whole."""
    used = "SELECT 1 FROM executions WHERE trigger_type != 'SCHEDULED' AND scheduled_for IS NOT NULL LIMIT 1"
    if op.get_bind().scalar(sa.text(used)):
        raise Conflict("Going back would drop the slots of reruns; nothing was changed.")
    op.drop_table("forgotten_slots")
    for name in INDEXED:
        op.drop_index(f"ix_executions_{name}", "executions")
    with op.batch_alter_table("executions") as executions:
        ddl.replace_checks(executions, "executions", {"slot": OLD_CHECK})
        for name in COLUMNS:
            executions.drop_column(name)


def _link_resumes() -> None:
    connection = op.get_bind()
    lines: dict[str, list[str]] = {}
    for _, resume, earlier in connection.execute(sa.text(RESUMES)).all():
        lines[resume] = lines.setdefault(earlier, [earlier])
        lines[resume].append(resume)
        link = sa.text("UPDATE executions SET rerun_of = :earlier WHERE id = :id")
        connection.execute(link, {"id": resume, "earlier": earlier})
    for member, line in lines.items():
        if member != line[-1]:
            link = sa.text("UPDATE executions SET latest_resume = :latest WHERE id = :id")
            connection.execute(link, {"id": member, "latest": line[-1]})
