"""Service tokens, peppers, trusts, the idempotency records of a host's routes, the audit log."""

from sqlalchemy import (
    BigInteger,
    CheckConstraint,
    Column,
    ForeignKey,
    Index,
    LargeBinary,
    Table,
    Text,
    UniqueConstraint,
)

from oncegate.adapters.sql.schema.columns import (
    Serial,
    Time,
    metadata,
    partial_index,
    required,
    revocable,
    short_lived,
)
from oncegate.adapters.sql.statements import number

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
    Column("issuers", Text, nullable=False, server_default="[]"),
    Column("issued_by", Text),
    UniqueConstraint("predecessor"),
    CheckConstraint("length(key_id) = 22", "key_id"),
    CheckConstraint("length(digest) = 32", "digest"),
    Index("ix_tokens_created", "tenant", "created_at", "key_id"),
    Index("ix_tokens_account", "tenant", "account"),
    partial_index("ix_tokens_issuer", "tenant", "issued_by", where="revoked_at IS NULL"),
    partial_index("ix_tokens_expiry", "tenant", "expires_at", "key_id", where="revoked_at IS NULL"),
)
_IN_FORCE = tokens.c.revoked_at.is_(None) & (tokens.c.expires_at > number("now"))
revocable(
    tokens,
    "token",
    tokens.c.account,
    _IN_FORCE,
    "expires_at",
    "terms",
    follows=tokens.c.predecessor,
)


trusts = Table(
    "trusts",
    metadata,
    Column("id", Text, primary_key=True),
    required("tenant", Text),
    required("name", Text),
    required("issuer", Text),
    required("claims", Text),
    Column("jwks", Text),
    required("terms", Text),
    required("created_at", Time),
    Column("revoked_at", Time),
    Column("last_used_at", Time),
    Index("ix_trusts_created", "tenant", "created_at", "id"),
    partial_index("ix_trusts_name", "tenant", "name", where="revoked_at IS NULL", unique=True),
    partial_index("ix_trusts_issuer", "issuer", where="revoked_at IS NULL"),
)
revocable(trusts, "trust", trusts.c.name, trusts.c.revoked_at.is_(None))

trust_tokens = Table(
    "trust_tokens",
    metadata,
    Column("digest", LargeBinary, primary_key=True),
    required("trust_id", Text, ForeignKey("trusts.id")),
    required("expires_at", Time),
    CheckConstraint("length(digest) = 32", "digest"),
    Index("ix_trust_tokens_expiry", "expires_at"),
)
short_lived(trust_tokens)

service_accounts = Table(
    "service_accounts",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    required("kind", Text),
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


START = "execution.start"
"""The indexes of targets and actions leave these events out, or every trigger would pay."""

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
    partial_index(
        "ix_audit_target", "tenant", "target", "time", "seq", where=f"action != {START!r}"
    ),
    partial_index(
        "ix_audit_action", "tenant", "action", "time", "seq", where=f"action != {START!r}"
    ),
)
