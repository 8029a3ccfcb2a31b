"""Making many rows quickly, and counting the work that a use case does."""

from oncegate.adapters.sql.schema.runs import executions

_ROWS_READ = """
    SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
    WHERE relname LIKE '%executions%'
"""


def multiply(driver, execution, count):
    """Add *count* copies of an execution that has no idempotency key."""
    same = ", ".join(each.name for each in executions.c if each.name not in ("seq", "id"))
    statement = f"""
        WITH RECURSIVE numbers(n) AS
            (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})
        INSERT INTO executions (id, {same})
        SELECT substr(id, 1, 24) || CAST(100000000000 + n AS TEXT), {same}
        FROM executions, numbers WHERE id = '{execution.id}'
    """
    driver.write(lambda tx: tx.db.cursor.execute(statement) and None)


def work_of(driver, use_case, *args):
    """The result of a write, and the steps that SQLite took or the rows that PostgreSQL read."""

    def on_sqlite(tx):
        connection, steps = tx.db.cursor.connection, []
        connection.set_progress_handler(lambda: steps.append(1), 1)
        try:
            return use_case(tx, *args), len(steps)
        finally:
            connection.set_progress_handler(None, 1)

    def on_postgres(tx):
        def rows_read():
            return tx.db.cursor.connection.execute(_ROWS_READ).fetchall()[0][0]

        before = rows_read()
        return use_case(tx, *args), rows_read() - before

    return driver.write(lambda tx: (on_postgres if tx.db.locks_rows else on_sqlite)(tx))
