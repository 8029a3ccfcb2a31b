"""What a table says of the credentials in it. Restoring and retention go by this."""

from typing import Any, NamedTuple

from sqlalchemy import Column, ColumnElement, Table

from oncegate.adapters.sql.schema.columns import metadata


class Revocation(NamedTuple):
    noun: str
    name: ColumnElement[Any]
    key: Column[Any]
    in_force: ColumnElement[bool]
    terms: tuple[str, ...]


def revocable(
    table: Table, noun: str, name: ColumnElement[Any], in_force: ColumnElement[bool], *terms: str
) -> None:
    """A restore names each row that it brings back into force, or whose *terms* it undoes.

    The *terms* are the columns whose change takes some access away. *in_force* may use the
    parameter `now`.
    """
    [key] = table.primary_key
    table.info["revocation"] = Revocation(noun, name, key, in_force, terms)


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
