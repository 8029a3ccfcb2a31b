from oncegate.adapters.sql import migrations


def upgrade_from(store, revision):
    """Drop what the schema has gained since *revision*, and let the migrations rebuild it."""
    with store.exclusive() as connection:
        migrations.downgrade(connection, revision)
    with store.exclusive() as connection:
        migrations.upgrade(connection)
