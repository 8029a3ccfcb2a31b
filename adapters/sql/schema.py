"""The tables as they are today. The migrations must arrive at exactly this.

Columns are primitive, so that compiled SQL runs on a bare cursor: a time is epoch milliseconds,
and a nested value is JSON text.
"""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Connection,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    event,
    text,
)

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ck": "ck_%(table_name)s_%(constraint_name)s",
    }
)

Time = BigInteger
Serial = BigInteger().with_variant(Integer, "sqlite")  # only INTEGER is SQLite's row id
Sorted = Text().with_variant(Text(collation="C"), "postgresql")  # one order, whatever the locale


def required(name: str, *definition: Any) -> Column[Any]:
    return Column(name, *definition, nullable=False)


def partial_index(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    index = Index(name, *columns, unique=unique)

    @event.listens_for(index, "before_create")  # not sooner, for naming a dialect imports it
    def restrict(_: Index, connection: Connection, **__: object) -> None:
        index.dialect_options[connection.dialect.name]["where"] = text(where)

    return index


def of_execution() -> Column[Any]:
    return required("execution_id", Text, ForeignKey("executions.id", ondelete="CASCADE"))


peppers = Table(
    "peppers",
    metadata,
    Column("seq", Serial, primary_key=True),
    required("id", Text),
    UniqueConstraint("id"),
)

tokens = Table(
    "tokens",
    metadata,
    Column("key_id", Text, primary_key=True),
    required("tenant", Text),
    required("account", Text),
    required("pepper_id", Text),
    required("digest", LargeBinary),
    required("terms", Text),
    required("created_at", Time),
    required("expires_at", Time),
    Column("revoked_at", Time),
    Column("last_used_at", Time),
    Column("predecessor", Text, ForeignKey("tokens.key_id")),
    Column("successor", Text),
    UniqueConstraint("predecessor"),
    CheckConstraint("length(key_id) = 22", "key_id"),
    CheckConstraint("length(digest) = 32", "digest"),
    Index("ix_tokens_created", "tenant", "created_at", "key_id"),
    Index("ix_tokens_account", "tenant", "account"),
)

users = Table(
    "users",
    metadata,
    Column("id", Text, primary_key=True),
    required("tenant", Text),
    required("name", Text),
    required("name_key", Sorted),
    required("role", Text),
    required("password_hash", Text),
    required("permissions", Text),
    required("created_at", Time),
    required("enabled", Boolean),
    required("generation", Integer),
    UniqueConstraint("name_key"),
    CheckConstraint("role IN ('admin', 'buyer')", "role"),
    CheckConstraint("role = 'admin' OR permissions = ''", "permissions"),
)

sessions = Table(
    "sessions",
    metadata,
    Column("digest", LargeBinary, primary_key=True),
    required("user_id", Text, ForeignKey("users.id")),
    required("generation", Integer),
    required("expires_at", Time),
    CheckConstraint("length(digest) = 32", "digest"),
    Index("ix_sessions_expiry", "expires_at"),
)

devices = Table(
    "devices",
    metadata,
    Column("id", Text, primary_key=True),
    required("tenant", Text),
    required("name", Text),
    required("kind", Text),
    required("digest", LargeBinary),
    required("granted", Text),
    required("created_at", Time),
    required("enabled", Boolean),
    required("status", Text),
    Column("revoked_at", Time),
    required("generation", Integer),
    Column("user_id", Text, ForeignKey("users.id")),
    Column("last_seen_at", Time),
    Column("app_version", Text),
    Column("android_version", Text),
    CheckConstraint("kind IN ('direct', 'paired')", "kind"),
    CheckConstraint("length(digest) = 32", "digest"),
    CheckConstraint(
        "status = 'ACTIVE' AND revoked_at IS NULL OR status = 'REVOKED' AND revoked_at IS NOT NULL",
        "status",
    ),
    CheckConstraint("kind = 'paired' OR user_id IS NULL", "binding"),
    Index("ix_devices_created", "tenant", "created_at", "id"),
)

access_tokens = Table(
    "access_tokens",
    metadata,
    Column("digest", LargeBinary, primary_key=True),
    required("device_id", Text, ForeignKey("devices.id")),
    required("device_generation", Integer),
    required("user_id", Text, ForeignKey("users.id")),
    required("user_generation", Integer),
    required("expires_at", Time),
    CheckConstraint("length(digest) = 32", "digest"),
    Index("ix_access_tokens_expiry", "expires_at"),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Serial, primary_key=True),
    required("tenant", Text),
    required("name", Sorted),
    required("source", Text),
    required("revision", BigInteger),
    required("lane", Text),
    required("rules", Text),
    required("enabled", Boolean),
    required("pruned", Boolean),
    Column("next_fire_at", Time),
    Column("last_fired_at", Time),
    required("job_group", Sorted),
    UniqueConstraint("tenant", "name"),
    CheckConstraint("next_fire_at IS NULL OR (enabled AND NOT pruned)", "fires"),
    partial_index("ix_jobs_next_fire", "next_fire_at", where="next_fire_at IS NOT NULL"),
)

revisions = Table(
    "revisions",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    required("job_id", BigInteger, ForeignKey("jobs.id")),
    required("pepper_id", Text),
    required("sealed", LargeBinary),
)

# One row is the queue entry, the receipt of its idempotency key, and the record.
executions = Table(
    "executions",
    metadata,
    Column("seq", Serial, primary_key=True),
    required("id", Text),
    required("tenant", Text),
    required("job_id", BigInteger, ForeignKey("jobs.id")),
    required("revision", BigInteger, ForeignKey("revisions.id")),
    required("lane", Text),
    required("trigger_type", Text),
    required("actor", Text),
    required("shares_output", Boolean),
    required("triggered_at", Time),
    Column("scheduled_for", Time),
    Column("key_owner", Text),
    Column("key_digest", LargeBinary),
    Column("fingerprint", LargeBinary),
    Column("key_expires_at", Time),
    required("status", Text),
    required("attempt", Integer),
    required("queued", Boolean),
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
    UniqueConstraint("id"),
    CheckConstraint("trigger_type IN ('OPEN_API', 'MANUAL', 'SCHEDULED')", "trigger_type"),
    CheckConstraint(
        "status IN ('ACCEPTED', 'RUNNING') AND ended_at IS NULL OR ended_at IS NOT NULL AND "
        "status IN ('SUCCESS', 'FAILED', 'TIMED_OUT', 'CANCELLED', 'LOST', 'SKIPPED')",
        "status",
    ),
    CheckConstraint("(status = 'RUNNING') = (lease_ends_at IS NOT NULL)", "lease"),
    CheckConstraint("(status = 'ACCEPTED') = (queued OR due_at IS NOT NULL)", "waiting"),
    CheckConstraint("(trigger_type = 'SCHEDULED') = (scheduled_for IS NOT NULL)", "slot"),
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
        "ix_executions_slot",
        "job_id",
        "scheduled_for",
        where="scheduled_for IS NOT NULL",
        unique=True,
    ),
    Index("ix_executions_tenant", "tenant", "seq"),
    Index("ix_executions_status", "tenant", "status", "seq"),
    Index("ix_executions_job", "job_id", "seq"),
    partial_index("ix_executions_outcome", "job_id", "status", "seq", where="ended_at IS NOT NULL"),
    partial_index("ix_executions_open", "job_id", "queued", "seq", where="ended_at IS NULL"),
    partial_index(
        "ix_executions_due", "due_at", "seq", where="due_at IS NOT NULL AND lane != 'device'"
    ),
    partial_index(
        "ix_executions_due_device", "due_at", "seq", where="due_at IS NOT NULL AND lane = 'device'"
    ),
    partial_index("ix_executions_lease", "lease_ends_at", where="lease_ends_at IS NOT NULL"),
    partial_index("ix_executions_ended", "ended_at", where="ended_at IS NOT NULL"),
)

# Kept up as executions end, so that metrics outlive retention and cost no scan.
totals = Table(
    "totals",
    metadata,
    Column("job_id", BigInteger, ForeignKey("jobs.id"), primary_key=True),
    Column("status", Text, primary_key=True),
    required("executions", BigInteger),
    required("duration", BigInteger),
    required("last_ended_at", Time),
)

output = Table(
    "output",
    metadata,
    of_execution(),
    required("start", BigInteger),
    required("data", LargeBinary),
    UniqueConstraint("execution_id", "start"),
)

claims = Table(
    "claims",
    metadata,
    required("device_id", Text, ForeignKey("devices.id")),
    required("key_digest", LargeBinary),
    of_execution(),
    required("attempt", Integer),
    Column("result", Text),
    UniqueConstraint("device_id", "key_digest"),
    UniqueConstraint("execution_id", "attempt"),
)

evidence = Table(
    "evidence",
    metadata,
    Column("id", Text, primary_key=True),
    required("tenant", Text),
    of_execution(),
    required("device_id", Text, ForeignKey("devices.id")),
    required("sha256", Text),
    required("size", BigInteger),
    required("file_name", Text),
    required("created_at", Time),
    UniqueConstraint("execution_id", "device_id", "sha256"),
    CheckConstraint("length(sha256) = 64", "sha256"),
    Index("ix_evidence_sha256", "sha256"),
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("id", Text, primary_key=True),
    of_execution(),
    required("revision", BigInteger, ForeignKey("revisions.id")),
    required("webhook", Integer),
    required("origin", Text),
    required("payload", Text),
    Column("due_at", Time),
    required("attempts", Integer),
    Column("delivered_at", Time),
    Column("error", Text),
    UniqueConstraint("execution_id", "webhook"),
    CheckConstraint("due_at IS NULL OR delivered_at IS NULL", "settled"),
    partial_index("ix_deliveries_due", "due_at", where="due_at IS NOT NULL"),
)

audit = Table(
    "audit",
    metadata,
    Column("seq", Serial, primary_key=True),
    required("tenant", Text),
    required("time", Time),
    required("action", Text),
    required("actor", Text),
    required("target", Text),
    Column("job_id", BigInteger, ForeignKey("jobs.id")),
    Column("address", Text),
    Column("request_id", Text),
    Column("before", Text),
    Column("after", Text),
    Index("ix_audit_time", "tenant", "time", "seq"),
)

replies = Table(
    "replies",
    metadata,
    Column("slot", LargeBinary, primary_key=True),
    required("fingerprint", LargeBinary),
    required("holder", Text),
    required("state", Text),
    Column("lease_ends_at", Time),
    required("expires_at", Time),
    Column("pepper_id", Text),
    Column("sealed", LargeBinary),
    CheckConstraint("length(slot) = 32", "slot"),
    CheckConstraint("state IN ('RUNNING', 'ANSWERED', 'FAILED')", "state"),
    CheckConstraint("(state = 'RUNNING') = (lease_ends_at IS NOT NULL)", "lease"),
    CheckConstraint("(sealed IS NULL) = (pepper_id IS NULL)", "pepper"),
    CheckConstraint("sealed IS NULL OR state = 'ANSWERED'", "answer"),
    Index("ix_replies_expiry", "expires_at"),
)
