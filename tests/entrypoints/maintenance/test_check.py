"""`db check`."""

import pytest

from tests.support.working import sql


@pytest.mark.parametrize("database", ["sqlite", "postgres"], indirect=True)
def test_each_problem_is_named(gate, attach, runtime, home):
    lost, changed, _ = (attach(data)["sha256"] for data in (b"one", b"two", b"three"))
    assert gate.db.check().problems == []
    (home / "evidence" / lost).unlink()
    (home / "evidence" / changed).write_bytes(b"2")
    with runtime.store.exclusive() as connection:
        connection.exec_driver_sql("UPDATE revisions SET sealed = substr(sealed, 2)")
    assert set(gate.db.check().problems) == {
        f"The evidence file {lost} is missing or cannot be read.",
        f"The evidence file {changed} does not match its digest.",
        "The stored definition of the job 'photo' is damaged; apply it again.",
    }


def test_a_reference_to_a_missing_row(command, gate, apply, database):
    apply('jobs.a.command = "true"')
    gate.trigger("a")
    sql(database, "UPDATE executions SET revision = 1")
    status, out, _ = command("db", "check")
    assert (status, out) == (1, "executions.revision has references to missing rows: 1.\n")


@pytest.mark.parametrize("where", ["header", "index"])
def test_a_damaged_file(command, gate, apply, database, where):
    apply('jobs.a.command = "true"')
    gate.close()
    [(page,)] = sql(database, "SELECT rootpage FROM sqlite_master WHERE name = 'ix_audit_time'")
    with open(database, "r+b") as file:  # noqa: PTH123
        file.seek(0 if where == "header" else page * 4096 - 32)
        file.write(b"\1" * 32)
    status, out, _ = command("db", "check")
    assert status == 1
    assert out.startswith(("The database is damaged", "The database failed"))


def test_a_wrong_or_missing_pepper(command, apply, home):
    apply('jobs.a.command = "true"')
    (home / "peppers").write_text("another-pepper-for-tests-only-0123456789")
    status, out, _ = command("db", "check")
    assert (status, out.count("\n")) == (1, 1)
    assert "is needed, and missing" in out
    (home / "peppers").unlink()
    assert "The setting 'pepper' is missing" in command("db", "check")[1]
