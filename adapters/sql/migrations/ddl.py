"""The schema changes that several migrations make.

Released migrations call these, so what each function does must never change.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from alembic import op

Constraint = Callable[[str], sa.Constraint]
"""Makes a constraint that is named after the given table."""
Indexes = Mapping[str, tuple[list[str], str, bool]]
"""For each index of `executions`: its columns, its condition, and whether it is unique."""


def create_table(table: str, *items: sa.Column[Any] | Constraint) -> None:
    op.create_table(
        table, *(each if isinstance(each, sa.Column) else each(table) for each in items)
    )


def primary_key(*columns: str) -> Constraint:
    return lambda table: sa.PrimaryKeyConstraint(*columns, name=op.f(f"pk_{table}"))


def foreign_key(column: str, target: str, ondelete: str | None = None) -> Constraint:
    return lambda table: sa.ForeignKeyConstraint(
        [column], [target], name=op.f(f"fk_{table}_{column}"), ondelete=ondelete
    )


def unique(*columns: str) -> Constraint:
    return lambda table: sa.UniqueConstraint(*columns, name=op.f("_".join(["uq", table, *columns])))


def check(name: str, condition: str) -> Constraint:
    return lambda table: sa.CheckConstraint(condition, name=op.f(f"ck_{table}_{name}"))


def partial_index(
    name: str, table: str, columns: Sequence[str], where: str, unique: bool = False
) -> None:
    only = sa.text(where)
    op.create_index(name, table, columns, unique=unique, sqlite_where=only, postgresql_where=only)


def create_execution_indexes(indexes: Indexes) -> None:
    for name, definition in indexes.items():
        partial_index(f"ix_executions_{name}", "executions", *definition)


def drop_execution_indexes(indexes: Indexes) -> None:
    for name in indexes:
        op.drop_index(f"ix_executions_{name}", "executions")


def replace_checks(batch: Any, table: str, checks: Mapping[str, str]) -> None:
    """Give the named checks new conditions, within a `batch_alter_table` of *table*."""
    for name, condition in checks.items():
        batch.drop_constraint(op.f(f"ck_{table}_{name}"), type_="check")
        batch.create_check_constraint(op.f(f"ck_{table}_{name}"), condition)
