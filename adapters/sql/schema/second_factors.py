"""People's second factors."""

from sqlalchemy import BigInteger, Column, ForeignKey, Integer, LargeBinary, Table, Text

from oncegate.adapters.sql.schema.columns import Time, metadata, required

second_factors = Table(
    "second_factors",
    metadata,
    Column("user_id", Text, ForeignKey("users.id"), primary_key=True),
    required("tenant", Text),
    # A removed factor keeps its row without these two, so that a restore can say it revives one.
    Column("pepper_id", Text),
    Column("sealed", LargeBinary),
    required("enrolled_at", Time),
    required("last_step", BigInteger),
    required("recovery_digests", Text),
    required("wrong_codes", Integer),
    Column("paused_until", Time),
)
