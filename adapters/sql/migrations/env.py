"""Alembic's entry point. `migrations.migrate` hands it a connection that holds the lock."""

from alembic import context

context.configure(
    connection=context.config.attributes["connection"],
    version_table="oncegate_version",
    transactional_ddl=True,
)
context.run_migrations()
