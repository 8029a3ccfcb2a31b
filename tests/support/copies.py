"""Many executions in a SQLite database, made quickly by copying a real one."""

import secrets

from oncegate.adapters.sql.schema import metadata


def copy_execution(runtime, execution_id, count):
    """Each copy has an id and a key of its own, and the original's evidence and deliveries."""
    new_id = f"printf('%08x-0000-7000-8000-{secrets.token_hex(6)}', n)"
    new_key = "CASE WHEN key_digest IS NOT NULL THEN randomblob(32) END"
    belonging = {"id": new_id, "execution_id": new_id}
    with runtime.store.exclusive() as connection:
        for table, key, own in (
            ("executions", "id", {"id": new_id, "key_digest": new_key}),
            ("evidence", "execution_id", belonging),
            ("deliveries", "execution_id", belonging),
        ):
            names = [column.name for column in metadata.tables[table].c if column.name != "seq"]
            values = [own.get(name, name) for name in names]
            connection.exec_driver_sql(
                f"WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies "
                f"WHERE n < {count}) INSERT INTO {table} ({', '.join(names)}) "
                f"SELECT {', '.join(values)} FROM copies, (SELECT * FROM {table} WHERE {key} = ?)",
                (execution_id,),
            )
