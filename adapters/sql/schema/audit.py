"""The audit log."""

from sqlalchemy import (
    BigInteger,
    Column,
    ForeignKey,
    Index,
    Table,
    Text,
)

from oncegate.adapters.sql.schema.columns import Serial, Time, metadata, partial_index, required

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
