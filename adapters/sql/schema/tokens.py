"""Service tokens and peppers."""

from sqlalchemy import (
    CheckConstraint,
    Column,
    ForeignKey,
    Index,
    LargeBinary,
    Table,
    Text,
    UniqueConstraint,
)

from oncegate.adapters.sql.schema.columns import Serial, Time, metadata, partial_index, required
from oncegate.adapters.sql.schema.credentials import revocable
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
