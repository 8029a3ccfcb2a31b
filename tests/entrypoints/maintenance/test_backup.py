"""`db backup` and `db restore`."""

import json
import os
import shutil
import threading
from pathlib import Path

import pytest

from oncegate import Gate
from oncegate.adapters.sql.migrations import HEAD
from oncegate.domain.errors import Conflict, Invalid, Misconfigured
from oncegate.domain.values import replace
from oncegate.entrypoints.runtime import Runtime
from tests.support import processes
from tests.support.driver import Driver
from tests.support.logins import new_admin
from tests.support.waiting import eventually
from tests.support.working import sql


@pytest.fixture
def backup(tmp_path):
    return tmp_path / "backup"


@pytest.fixture
def elsewhere(runtime, tmp_path):
    """The gate of a home that does not exist yet."""
    with Gate(Runtime(replace(runtime.setup, home=tmp_path / "new", arguments={}))) as gate:
        yield gate


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_backup_under_load_is_of_one_moment(gate, apply, backup):
    apply('jobs.a.command = "true"')
    acknowledged, enough = [], threading.Event()

    def load():
        while not enough.is_set() and len(acknowledged) < 5000:
            acknowledged.append(gate.trigger("a").id)

    writer = threading.Thread(target=load)
    writer.start()
    try:
        before = set(eventually(lambda: acknowledged[:] if len(acknowledged) > 20 else None))
        gate.db.backup(backup)
    finally:
        enough.set()
        writer.join()
    executions = sql(backup / "oncegate.db", "SELECT id FROM executions")
    audited = sql(backup / "oncegate.db", "SELECT target FROM audit WHERE action LIKE 'exec%'")
    assert sorted(executions) == sorted(audited)
    assert before <= {execution_id for (execution_id,) in executions}


def test_a_backup_is_private_and_leaves_the_peppers_out(command, attach, home, backup):
    sha256 = attach(b"a photo")["sha256"]
    (home / "evidence" / ("0" * 64)).write_bytes(b"no row refers to this")
    status, _, remark = command("db", "backup", backup)
    assert status == 0
    assert f"keep a copy of {home / 'peppers'}" in remark
    kept = {str(path.relative_to(backup)) for path in contents(backup)}
    assert kept == {".gitignore", "manifest.json", "oncegate.db", f"evidence/{sha256}"}
    assert not any(path.stat().st_mode & 0o077 for path in (backup, *backup.rglob("*")))
    assert (home / "peppers").read_bytes().strip() not in b"".join(contents(backup).values())


@pytest.mark.parametrize("make", [Path.mkdir, Path.touch, lambda path: path.symlink_to("absent")])
def test_a_backup_never_overwrites(gate, backup, make):
    make(backup)
    with pytest.raises(Conflict, match="never overwrites"):
        gate.db.backup(backup)


def test_a_failed_backup_leaves_nothing(gate, home, backup, tmp_path):
    (home / "peppers").unlink()  # which is found out once the database has been copied
    with pytest.raises(Misconfigured, match="'pepper' is missing"):
        gate.db.backup(backup, with_peppers=True)
    with pytest.raises(Misconfigured, match="No such file or directory"):
        gate.db.backup(backup / "below")
    assert list(tmp_path.iterdir()) == [home]


def test_lost_evidence_is_named_and_the_rest_is_backed_up(gate, attach, home, backup):
    lost, kept = (attach(data)["sha256"] for data in (b"one", b"two"))
    (home / "evidence" / lost).unlink()
    assert lost in gate.db.backup(backup).warnings[0]
    assert [path.name for path in (backup / "evidence").iterdir()] == [kept]


def test_postgresql_is_sent_to_its_own_tools(command, backup, monkeypatch, postgres):
    monkeypatch.setenv("ONCEGATE_DATABASE", postgres.url())
    assert "use pg_dump" in command("db", "backup", backup)[2]
    assert "use pg_restore" in command("db", "restore", backup)[2]


def test_a_backup_with_its_peppers_makes_a_whole_home(gate, attach, backup, elsewhere, tmp_path):
    sha256 = attach(b"a photo")["sha256"]
    issued = gate.tokens.create("ci", scopes="jobs:trigger", jobs="photo")
    gate.db.backup(backup, with_peppers=True)
    before = contents(backup)
    done = elsewhere.db.restore(backup)
    assert (done.replaced, done.undone) == (None, None)
    assert elsewhere.db.check().problems == []
    assert (tmp_path / "new/evidence" / sha256).read_bytes() == b"a photo"
    assert elsewhere.tokens.revoke_token(issued.token).key_id == issued.key_id
    assert not (tmp_path / "new/oncegate.db").stat().st_mode & 0o077
    assert contents(backup) == before


def test_restored_peppers_join_those_of_the_home(gate, home, backup, elsewhere, tmp_path):
    gate.db.backup(backup, with_peppers=True)
    elsewhere._runtime.create()
    own = (tmp_path / "new/peppers").read_text()
    elsewhere.db.restore(backup)
    assert (tmp_path / "new/peppers").read_text() == (home / "peppers").read_text() + own
    assert elsewhere.db.check().problems == []


def test_without_the_pepper_nothing_is_restored(gate, backup, elsewhere, tmp_path):
    gate.db.backup(backup)
    with pytest.raises(Misconfigured, match="'pepper' is missing"):
        elsewhere.db.restore(backup)
    assert not (tmp_path / "new").exists()
    elsewhere._runtime.create().close()
    before = contents(tmp_path / "new")
    with pytest.raises(Misconfigured, match="'pepper' is wrong"):
        elsewhere.db.restore(backup)
    assert contents(tmp_path / "new") == before


@pytest.mark.parametrize("pattern", ["oncegate.db", "evidence/*", "peppers", "manifest.json"])
def test_a_damaged_backup_is_refused(gate, attach, backup, elsewhere, tmp_path, pattern):
    attach(b"a photo")
    gate.db.backup(backup, with_peppers=True)
    [path] = backup.glob(pattern)
    path.write_bytes(path.read_bytes()[:-3])
    with pytest.raises(Invalid, match=path.name):
        elsewhere.db.restore(backup)
    assert not (tmp_path / "new").exists()


def test_a_restore_from_what_is_no_folder_says_so(gate, backup):
    for path in backup / "tuesday", gate.db.backup(backup).path / "oncegate.db":
        with pytest.raises(Invalid, match="There is no folder"):
            gate.db.restore(path)


def test_a_manifest_cannot_name_a_file_outside_the_backup(gate, backup):
    manifest = gate.db.backup(backup).path / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"evidence": ["../../x"]}))
    with pytest.raises(Invalid, match="no valid manifest"):
        gate.db.restore(backup)


def test_a_home_in_use_is_refused(command, home, backup):
    with processes.worker(home):
        assert command("db", "backup", backup)[0] == 0
        status, _, error = command("db", "restore", backup)
    assert status == 1
    assert "stop its servers and workers first" in error
    assert command("db", "restore", backup)[0] == 0


def test_another_users_files_are_not_replaced(gate, backup, monkeypatch):
    gate.db.backup(backup)
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    for act in (gate.keys.rotate, lambda: gate.db.restore(backup)):
        with pytest.raises(Misconfigured, match="run this as that user"):
            act()


def test_nothing_that_may_have_run_since_starts_again(gate, apply, runtime, clock, home, backup):
    apply("""
        [defaults]
        command = "true"
        notify = [{ url = "http://127.0.0.1:9", secret_env = "UNUSED" }]
        [jobs]
        a = { retries = 3, overlap = "queue" }
        b = {}
        hourly = { schedule = "@hourly", misfire = "run-once" }
        once = { at = 2027-01-04T09:00:00, misfire = "run-once" }
    """)
    driver = Driver(runtime)
    unfinished = driver.running("a"), driver.run("a"), driver.run("b", key="order-0001")
    gate.db.backup(backup)
    gate.close()
    (home / "oncegate.db").unlink()
    clock.advance("1h")
    assert gate.db.restore(backup).lost == [each.id for each in unfinished]
    for each in unfinished:
        shown = gate.executions.show(each.id)
        assert (shown.status, shown.deliveries) == ("LOST", [])
    assert gate.trigger("b", key="order-0001").id == unfinished[2].id
    assert driver.claim() == []
    assert gate.jobs.show("hourly").next_fire_time.hour == 10
    assert gate.jobs.show("once").next_fire_time is None


def test_a_restore_ends_sessions(gate, http, backup):
    new_admin(gate, http)
    gate.db.backup(backup)
    assert http.get("/api/v1/admin/me").status_code == 200
    gate.db.restore(backup)
    assert http.get("/api/v1/admin/me").status_code == 401


def test_the_log_of_a_crashed_database_stays_with_it(gate, apply, home, backup, elsewhere):
    gate.db.backup(backup)
    apply('jobs.later.command = "true"')
    shutil.copytree(
        home, elsewhere._runtime.home
    )  # as a crash leaves it: the job is only in the WAL
    replaced = elsewhere.db.restore(backup).replaced
    assert elsewhere.jobs.list() == []
    assert sql(replaced, "SELECT name FROM jobs") == [("later",)]


def test_an_old_backup_is_upgraded_over_a_ruined_database(command, home, backup):
    command("db", "downgrade")
    assert command("db", "backup", backup)[0] == 0
    (home / "oncegate.db").write_bytes(b"ruined" * 1000)
    status, out, remark = command("db", "restore", backup, "--json")
    assert status == 0
    assert "no database here that can be read" in remark
    assert Path(json.loads(out)["replaced"]).read_bytes() == b"ruined" * 1000
    assert f"version {HEAD}, the latest" in command("db", "status")[1]
