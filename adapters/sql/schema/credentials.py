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
