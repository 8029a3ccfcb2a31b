"""Executions, their totals, their output and their encrypted secrets."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    PrimaryKeyConstraint,
    Table,
    Text,
    UniqueConstraint,
    false,
    func,
    literal_column,
)

from oncegate.adapters.sql.schema.columns import (
    Serial,
    Sorted,
    Time,
    metadata,
    of_execution,
    partial_index,
    required,
)

READY = "worker", "device"
TIMED = "approval", "time", "retry", "steps"
_ENDED = "SUCCESS", "FAILED", "TIMED_OUT", "CANCELLED", "LOST", "SKIPPED"


def one_of(column: str, words: tuple[str, ...]) -> str:
    """For an IN of more than two words, SQLite would build a table each time that a row is written.

    A query must have the same form as a partial index to use it.
    """
    if len(words) <= 2:
        return f"{column} IN ({', '.join(map(repr, words))})"
    return f"({' OR '.join(f'{column} = {word!r}' for word in words)})"


HAS_FAILED = one_of("status", ("FAILED", "TIMED_OUT", "LOST"))

# One row is the queue entry, the receipt of its idempotency key, and the record.
executions = Table(
    "executions",
    metadata,
    Column("seq", Serial, primary_key=True),
    required("id", Text),
    required("tenant", Text),
    required("job_id", BigInteger, ForeignKey("jobs.id")),
    required("revision", BigInteger, ForeignKey("revisions.id")),
    required("trigger_type", Text),
    required("actor", Text),
    required("shares_output", Boolean),
    required("triggered_at", Time),
    Column("scheduled_for", Time),
    Column("key_owner", Text),
    Column("key_digest", LargeBinary),
    Column("fingerprint", LargeBinary),
    Column("key_expires_at", Time),  # see KEY_TTL
    required("status", Text),
    required("attempt", Integer),
    Column("due_at", Time),
    Column("sent_at", Time),  # when its id last went to a broker
    Column("started_at", Time),
    Column("ended_at", Time),
    Column("holder", Text),
    Column("lease_ends_at", Time),
    required("cancelling", Boolean),
    Column("exit_code", BigInteger),
    required("output_size", BigInteger),
    Column("reason", Text),
    required("events", Text),
    required("params", Text),
    Column("cause", Text),
    required("runner", Text),
    required("placement", Sorted),
    Column("waiting_for", Text),
    Column("waiting_since", Time),
    Column("run_at", Time),
    Column("pool", Text),
    Column("priority", Integer),
    Column("askers", Text),
    # Retention marks the rows that it must keep, so that it does not read them again.
    Column("kept_until", Time),
    Column("kept_for_evidence", Boolean, nullable=False, server_default=false()),
    Column("result", Text),
    # Retention passes over a step until its workflow has gone, which empties this column.
    Column("parent_id", Text, ForeignKey("executions.id", ondelete="SET NULL")),
    Column("step", Text),
    Column("plan", Text),
    Column("deferred_at", Time),  # when a workflow was left for a worker to move on
    # These ids have no foreign key: they still name an execution that retention has deleted.
    Column("rerun_of", Text),
    Column("latest_resume", Text),  # the newest workflow in its line of resumes, if that is another
    Column("reruns_own_slot", Boolean),
    Column("secret_params", Text),  # their names; the values are in `execution_secrets`
    Column("polls", Integer, nullable=False, server_default="0"),
    Column("polling", Boolean, nullable=False, server_default=false()),
    Column("item", Integer),  # its index in the list of the fan-out that `parent_id` names
    Column("item_count", Integer),
    Column("nested_items", Integer),  # of the fan-outs within an outermost one
    UniqueConstraint("id"),
    CheckConstraint(one_of("trigger_type", ("OPEN_API", "MANUAL", "SCHEDULED")), "trigger_type"),
    CheckConstraint(
        "status IN ('ACCEPTED', 'RUNNING') AND ended_at IS NULL OR ended_at IS NOT NULL AND "
        + one_of("status", _ENDED),
        "status",
    ),
    CheckConstraint(
        "(status = 'RUNNING' AND waiting_for IS NULL) = (lease_ends_at IS NOT NULL)", "lease"
    ),
    CheckConstraint(
        "CASE WHEN waiting_for IS NULL THEN status != 'ACCEPTED' "
        "WHEN waiting_for = 'steps' THEN status = 'RUNNING' ELSE status = 'ACCEPTED' AND "
        "(waiting_for IN ('overlap', 'pool') OR due_at IS NOT NULL) END",
        "waiting",
    ),
    CheckConstraint("trigger_type != 'SCHEDULED' OR scheduled_for IS NOT NULL", "slot"),
    CheckConstraint(
        "key_digest IS NULL OR "
        "key_owner IS NOT NULL AND fingerprint IS NOT NULL AND key_expires_at IS NOT NULL",
        "receipt",
    ),
    partial_index(
        "ix_executions_key",
        "job_id",
        "key_owner",
        "key_digest",
        where="key_digest IS NOT NULL",
        unique=True,
    ),
    partial_index(
        "ix_executions_slot", "job_id", "scheduled_for", where="scheduled_for IS NOT NULL"
    ),
    partial_index(
        "ix_executions_fired",
        "job_id",
        "scheduled_for",
        where="cause = 'schedule' AND status != 'SKIPPED'",
        unique=True,
    ),
    Index("ix_executions_tenant", "tenant", "seq"),
    Index("ix_executions_status", "tenant", "status", "seq"),
    partial_index("ix_executions_failed", "tenant", "seq", where=HAS_FAILED),
    Index("ix_executions_job", "job_id", "seq"),
    partial_index("ix_executions_outcome", "job_id", "status", "seq", where="ended_at IS NOT NULL"),
    partial_index("ix_executions_open", "job_id", "waiting_for", "seq", where="ended_at IS NULL"),
    partial_index(
        "ix_executions_ready",
        *("runner", "tenant", "placement", "job_id", "seq", "attempt"),
        where=one_of("waiting_for", READY),
    ),
    partial_index("ix_executions_due", "due_at", "seq", where=one_of("waiting_for", TIMED)),
    partial_index(
        "ix_executions_pool",
        *("tenant", "pool", "waiting_for", "priority", "job_id", "seq", "attempt"),
        where="pool IS NOT NULL AND ended_at IS NULL",
    ),
    partial_index("ix_executions_delayed", "job_id", "run_at", where="run_at IS NOT NULL"),
    partial_index("ix_executions_lease", "lease_ends_at", where="lease_ends_at IS NOT NULL"),
    partial_index(
        "ix_executions_retention",
        *("job_id", "kept_for_evidence", "ended_at"),
        where="ended_at IS NOT NULL AND kept_until IS NULL AND parent_id IS NULL",
    ),
    partial_index("ix_executions_kept", "kept_until", where="kept_until IS NOT NULL"),
    partial_index(
        "ix_executions_step", "parent_id", "step", where="parent_id IS NOT NULL", unique=True
    ),
    partial_index("ix_executions_item", "parent_id", "item", where="item IS NOT NULL", unique=True),
    partial_index(
        "ix_executions_children", "parent_id", "status", "item", where="parent_id IS NOT NULL"
    ),
    partial_index("ix_executions_workflows", "deferred_at", where="waiting_for = 'steps'"),
    partial_index("ix_executions_rerun_of", "rerun_of", where="rerun_of IS NOT NULL"),
    partial_index(
        "ix_executions_latest_resume", "latest_resume", where="latest_resume IS NOT NULL"
    ),
)

_c = executions.c
KEY_TTL = (_c.key_expires_at - func.coalesce(_c.run_at, _c.triggered_at)).label("key_ttl")
"""A key's lifetime in milliseconds. Every release stores it added to the earliest time to run."""
FILLS_SLOT = literal_column("(cause IN ('schedule', 'backfill') OR reruns_own_slot)", Boolean)
"""`Execution.own_slot`, as a condition."""

# Kept up as executions end, so that metrics outlive retention and cost no scan.
totals = Table(
    "totals",
    metadata,
    Column("job_id", BigInteger, ForeignKey("jobs.id"), primary_key=True),
    Column("status", Text, primary_key=True),
    required("executions", BigInteger),
    required("duration", BigInteger),
    required("last_ended_at", Time),
    Column("cpu_time", BigInteger, nullable=False, server_default="0"),
    Column("peak_memory", BigInteger),
)

output = Table(
    "output",
    metadata,
    of_execution(),
    required("start", BigInteger),
    required("data", LargeBinary),
    UniqueConstraint("execution_id", "start"),
)


PARAMS, FINGERPRINT, RESULT = "params", "fingerprint", "result"
LIST = "list-"
"""A fan-out's list is stored in chunks, whose kinds are this and their numbers."""

execution_secrets = Table(
    "execution_secrets",
    metadata,
    of_execution(),
    required("kind", Text),
    required("pepper_id", Text),
    required("sealed", LargeBinary),
    PrimaryKeyConstraint("execution_id", "kind"),
    CheckConstraint(
        "kind IN ('params', 'fingerprint', 'result') OR substr(kind, 1, 5) = 'list-'", "kind"
    ),
)
