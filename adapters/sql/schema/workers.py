"""Workers and devices, with the devices' access tokens, claims and evidence."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    UniqueConstraint,
)

from oncegate.adapters.sql.schema.columns import (
    Time,
    keeps_target,
    metadata,
    of_execution,
    partial_index,
    required,
    revocable,
    short_lived,
)

workers = Table(
    "workers",
    metadata,
    Column("name", Text, primary_key=True),
    required("claimant", Text),
    required("version", Text),
    required("concurrency", Integer),
    required("started_at", Time),
    required("seen_at", Time),
)

ACTIVE_WORKER = "kind = 'worker' AND revoked_at IS NULL"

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
    Column("labels", Text, nullable=False, server_default="[]"),
    CheckConstraint("kind IN ('direct', 'paired', 'worker')", "kind"),
    CheckConstraint("length(digest) = 32", "digest"),
    CheckConstraint(
        "status = 'ACTIVE' AND revoked_at IS NULL OR status = 'REVOKED' AND revoked_at IS NOT NULL",
        "status",
    ),
    CheckConstraint("kind = 'paired' OR user_id IS NULL", "binding"),
    Index("ix_devices_created", "tenant", "created_at", "id"),
    partial_index("ix_devices_worker", "tenant", "name", where=ACTIVE_WORKER, unique=True),
)
_IN_FORCE = devices.c.enabled & devices.c.revoked_at.is_(None)
revocable(devices, "device", devices.c.name, _IN_FORCE, "generation", "granted", "labels")
keeps_target(devices.c.user_id)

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
short_lived(access_tokens)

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
    Column("device_id", Text, ForeignKey("devices.id")),
    required("sha256", Text),
    required("size", BigInteger),
    required("file_name", Text),
    required("created_at", Time),
    Column("attempt", Integer),
    Index("ix_evidence_name", "execution_id", "attempt", "file_name", unique=True),
    partial_index(
        "ix_evidence_attached",
        "execution_id",
        "device_id",
        "sha256",
        where="attempt IS NULL",
        unique=True,
    ),
    CheckConstraint("length(sha256) = 64", "sha256"),
    Index("ix_evidence_sha256", "sha256"),
    Index("ix_evidence_owner", "tenant", "device_id", "size"),
)
keeps_target(evidence.c.device_id)
