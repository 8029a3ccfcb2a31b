"""Jobs, their encrypted definitions, and pools."""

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
    Serial,
    Sorted,
    Time,
    metadata,
    partial_index,
    required,
    revocable,
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Serial, primary_key=True),
    required("tenant", Text),
    required("name", Sorted),
    required("source", Text),
    required("revision", BigInteger),
    required("rules", Text),
    required("enabled", Boolean),
    required("pruned", Boolean),
    Column("next_fire_at", Time),
    Column("last_fired_at", Time),
    required("job_group", Sorted),
    required("placement", Text),
    Column("cursor_moved_at", Time),
    Column("workflow", Text),  # for an inline step, the name whose grant covers it
    UniqueConstraint("tenant", "name"),
    CheckConstraint("next_fire_at IS NULL OR (enabled AND NOT pruned)", "fires"),
    partial_index("ix_jobs_next_fire", "next_fire_at", where="next_fire_at IS NOT NULL"),
    partial_index("ix_jobs_inline", "tenant", "workflow", where="workflow IS NOT NULL"),
    Index("ix_jobs_group", "tenant", "job_group", "name"),
    Index("ix_jobs_upcoming", "tenant", "next_fire_at", "name"),
    partial_index("ix_jobs_disabled", "tenant", "name", where="NOT enabled"),
)
revocable(jobs, "job", jobs.c.name, jobs.c.enabled & ~jobs.c.pruned, "revision")

revisions = Table(
    "revisions",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    required("job_id", BigInteger, ForeignKey("jobs.id")),
    required("pepper_id", Text),
    required("sealed", LargeBinary),
)

sources = Table(
    "sources",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    required("path", Text),
    required("mixed", Boolean),
)

former_names = Table(
    "former_names",
    metadata,
    Column("id", Serial, primary_key=True),
    required("job_id", BigInteger, ForeignKey("jobs.id")),
    required("tenant", Text),
    required("name", Text),
    Index("ix_former_names_job", "job_id"),
    Index("ix_former_names_name", "tenant", "name", "id"),
)

rollouts = Table(
    "rollouts",
    metadata,
    Column("id", Text, primary_key=True),
    required("tenant", Text),
    required("source", Text),
    required("actor", Text),
    required("started_at", Time),
    required("pepper_id", Text),
    required("sealed", LargeBinary),
    UniqueConstraint("tenant", "source"),
)

# A row for each job whose latest result is bad, so that finding them reads no history.
troubles = Table(
    "troubles",
    metadata,
    Column("job_id", BigInteger, ForeignKey("jobs.id"), primary_key=True, autoincrement=False),
    required("tenant", Text),
    required("status", Text),
    Column("execution_id", Text),
    required("executions", BigInteger),
    required("time", Time),
    Index("ix_troubles_time", "tenant", "time"),
)

# Periods in which a slot may have succeeded although no stored execution says so.
forgotten_slots = Table(
    "forgotten_slots",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("job_id", BigInteger, ForeignKey("jobs.id")),  # empty for every job
    required("cause", Text),
    required("first_slot", Time),
    required("last_slot", Time),
    Index("ix_forgotten_slots_job", "job_id", "cause"),
)


pools = Table(
    "pools",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("name", Sorted, primary_key=True),
    required("source", Text),
    required("size", Integer),
)

# A row for each edited job whose waiting executions have not all been judged by the edit yet.
reviews = Table(
    "reviews",
    metadata,
    Column("job_id", BigInteger, ForeignKey("jobs.id"), primary_key=True, autoincrement=False),
    required("position", BigInteger),  # the `seq` of the last execution that was judged
)

calendars = Table(
    "calendars",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("name", Sorted, primary_key=True),
    required("source", Text),
    required("days", Text),
)

CURRENT_PAUSE = "stage != 'past'"

pauses = Table(
    "pauses",
    metadata,
    Column("id", Text, primary_key=True),
    required("tenant", Text),
    Column("job_id", BigInteger, ForeignKey("jobs.id")),
    Column("job_group", Text),
    required("reason", Text),
    required("actor", Text),
    required("started_at", Time),
    Column("ends_at", Time),
    required("stage", Text),
    partial_index("ix_pauses_current", "tenant", where=CURRENT_PAUSE),
)
