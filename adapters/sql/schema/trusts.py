"""Trusts, their tokens, and the names of service accounts."""

from sqlalchemy import CheckConstraint, Column, ForeignKey, Index, LargeBinary, Table, Text

from oncegate.adapters.sql.schema.columns import Time, metadata, partial_index, required
from oncegate.adapters.sql.schema.credentials import revocable, short_lived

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
