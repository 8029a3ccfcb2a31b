"""Identities from single sign-on, and the states of finished sign-ins."""

from sqlalchemy import Column, ForeignKey, Index, LargeBinary, Table, Text, UniqueConstraint

from oncegate.adapters.sql.schema.columns import Time, metadata, required

identities = Table(
    "identities",
    metadata,
    Column("user_id", Text, ForeignKey("users.id"), primary_key=True),
    required("issuer", Text),
    required("subject", Text),
    Column("decision", LargeBinary),
    UniqueConstraint("issuer", "subject"),
)

spent_states = Table(
    "spent_states",
    metadata,
    Column("digest", LargeBinary, primary_key=True),
    required("expires_at", Time),
    Index("ix_spent_states_expiry", "expires_at"),
)
