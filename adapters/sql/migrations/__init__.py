"""Versions of the schema. A released migration never changes.

On SQLite they run with foreign keys off, because Alembic's batch mode would cascade deletes.
"""

from pathlib import Path

from sqlalchemy import Connection, inspect, select, table, text, true

from oncegate.domain.errors import Conflict, Invalid, Misconfigured

_HERE = Path(__file__).parent

# From the files' names, so that opening a database need not load Alembic.
REVISIONS = sorted(path.name[:4] for path in _HERE.glob("versions/[0-9]*.py"))
HEAD = REVISIONS[-1]


def current(connection: Connection) -> str | None:
    if not inspect(connection).has_table("oncegate_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM oncegate_version"))
    if revision is not None and revision not in REVISIONS:
        raise Misconfigured(
            f"The database is at version {revision}, newer than this program's {HEAD}; "
            "upgrade Oncegate."
        )
    return revision


def require_head(revision: str | None) -> None:
    if revision != HEAD:
        raise Misconfigured(
            f"The database is at version {revision or 'none'} and this program needs {HEAD}; "
            "run 'oncegate db upgrade'."
        )


def upgrade(connection: Connection) -> None:
    if current(connection) != HEAD:
        migrate(connection, "upgrade", HEAD)


def downgrade(connection: Connection, to: str | None = None) -> None:
    """Go back *to* a version, or else to the one before."""
    if (version := current(connection)) is None:
        raise Conflict("The database has no version to go back from.")
    if to is not None and to not in REVISIONS[: REVISIONS.index(version) + 1]:
        raise Invalid(f"The version to go back to must be from {REVISIONS[0]} to {version}.")
    migrate(connection, "downgrade", to or "-1")


def migrate(connection: Connection, direction: str, revision: str) -> None:
    from alembic import command, config

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", str(_HERE).replace("%", "%%"))
    getattr(command, direction)(settings, revision)


def require_empty(connection: Connection, *tables: str) -> None:
    """For a downgrade, before it drops these."""
    for name in tables:
        if connection.scalar(select(true()).select_from(table(name)).limit(1)):
            raise Conflict(f"Going back would drop the data in {name!r}; nothing was changed.")
