from sqlalchemy import inspect

from oncegate.adapters.sql import migrations


def upgrade_from(store, revision):
    """Drop what the schema has gained since *revision*, and let the migrations rebuild it."""
    with store.exclusive() as connection:
        migrations.downgrade(connection, revision)
    with store.exclusive() as connection:
        migrations.upgrade(connection)


def shape(runtime):
    """All that the database says of its tables."""
    with runtime.store.snapshot() as connection:
        look = inspect(connection)
        parts = (
            look.get_columns,
            lambda table: [look.get_pk_constraint(table)],
            look.get_foreign_keys,
            look.get_unique_constraints,
            look.get_check_constraints,
            look.get_indexes,
        )
        return {
            table: [sorted(map(described, part(table))) for part in parts]
            for table in set(look.get_table_names()) - {"oncegate_version"}
        }


def described(item):
    options = {name: str(value) for name, value in item.get("dialect_options", {}).items()}
    return repr(item | {"dialect_options": options})
