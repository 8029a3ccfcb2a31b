"""What the tables share: metadata, kinds of column and index, and the marks of credentials."""

from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    Connection,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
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


class Revocation(NamedTuple):
    noun: str
    name: ColumnElement[Any]
    key: Column[Any]
    in_force: ColumnElement[bool]
    terms: tuple[str, ...]
    follows: Column[Any] | None


def revocable(
    table: Table,
    noun: str,
    name: ColumnElement[Any],
    in_force: ColumnElement[bool],
    *terms: str,
    follows: Column[Any] | None = None,
) -> None:
    """A restore keeps each row as the replaced database has it, and removes those made since.

    It reports and audits a row whose *terms* or *in_force* have changed. *in_force* may use the
    parameter `now`. A row made since stays if its foreign key *follows* names a row that stays.
    """
    [key] = table.primary_key
    table.info["revocation"] = Revocation(noun, name, key, in_force, terms, follows)


def keeps_target(column: Column[Any]) -> None:
    """A restore does not remove a credential that this foreign key names."""
    column.info["keeps_target"] = True


def short_lived(table: Table) -> None:
    """For a table of tokens or sessions, with the columns `digest` and `expires_at`.

    A restore deletes all of its rows, and retention those that have expired.
    """
    table.info["short_lived"] = True


def revocations() -> list[Revocation]:
    return [each.info["revocation"] for each in _marked("revocation")]


def short_lived_tables() -> list[Table]:
    return _marked("short_lived")


def _marked(mark: str) -> list[Table]:
    return [table for table in metadata.tables.values() if mark in table.info]
