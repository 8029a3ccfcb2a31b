"""The audit log."""

from sqlalchemy import (
    BigInteger,
    Column,
    ForeignKey,
    Index,
    Table,
    Text,
)

from oncegate.adapters.sql.schema.columns import Serial, Time, metadata, required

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
