"""People's second factors."""

from sqlalchemy import BigInteger, Column, ForeignKey, Integer, LargeBinary, Table, Text, select

from oncegate.adapters.sql.schema.columns import Time, metadata, required
from oncegate.adapters.sql.schema.credentials import revocable
from oncegate.adapters.sql.schema.users import users

second_factors = Table(
    "second_factors",
    metadata,
    Column("user_id", Text, ForeignKey("users.id"), primary_key=True),
    required("tenant", Text),
    # A removed factor keeps its row without these two, so that a restore does not revive it.
    Column("pepper_id", Text),
    Column("sealed", LargeBinary),
    required("enrolled_at", Time),
    required("last_step", BigInteger),
    required("recovery_digests", Text),
    required("wrong_codes", Integer),
    Column("paused_until", Time),
)
revocable(
    second_factors,
    "second factor of",
    select(users.c.name).where(users.c.id == second_factors.c.user_id).scalar_subquery(),
    second_factors.c.sealed.is_not(None),
    "enrolled_at",
    "recovery_digests",
    follows=second_factors.c.user_id,
)
