"""Pools."""

from sqlalchemy import BigInteger, Column, Integer, Table, Text

from oncegate.adapters.sql.schema.columns import Sorted, metadata, required

pools = Table(
    "pools",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("name", Sorted, primary_key=True),
    required("source", Text),
    required("size", Integer),
    required("last_job_id", BigInteger),
)
