"""The metadata, and the kinds of column and index that the tables share."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    Connection,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Text,
    event,
    text,
)

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ck": "ck_%(table_name)s_%(constraint_name)s",
    }
)

Time = BigInteger
Serial = BigInteger().with_variant(Integer, "sqlite")  # only INTEGER is SQLite's row id
Sorted = Text().with_variant(Text(collation="C"), "postgresql")  # one order, whatever the locale


def required(name: str, *definition: Any) -> Column[Any]:
    return Column(name, *definition, nullable=False)


def partial_index(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    index = Index(name, *columns, unique=unique)

    @event.listens_for(index, "before_create")  # not sooner, for naming a dialect imports it
    def restrict(_: Index, connection: Connection, **__: object) -> None:
        index.dialect_options[connection.dialect.name]["where"] = text(where)

    return index


def of_execution() -> Column[Any]:
    return required("execution_id", Text, ForeignKey("executions.id", ondelete="CASCADE"))
