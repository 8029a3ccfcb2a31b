"""Pools, and the jobs whose limits have changed."""

from sqlalchemy import BigInteger, Column, ForeignKey, Integer, Table, Text

from oncegate.adapters.sql.schema.columns import Sorted, metadata, required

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
