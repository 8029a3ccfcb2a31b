"""The workers that share the database."""

from sqlalchemy import Column, Integer, Table, Text

from oncegate.adapters.sql.schema.columns import Time, metadata, required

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
