"""`db status`, `db upgrade` and `db downgrade`."""

import json

import pytest

from oncegate.adapters.sql.migrations import HEAD, REVISIONS
from tests.support.working import sql


def test_down_to_nothing_and_up_again(command):
    for version in (*REVISIONS[-2::-1], "none"):
        reached = f"The database is at version {version}; this program needs {HEAD}.\n"
        assert command("db", "downgrade") == (0, reached, "")
        assert command("db", "status") == (0, reached, "")
        assert "run 'oncegate db upgrade'" in command("keys", "rotate")[2]
    assert command("db", "downgrade")[0] == 1
    assert json.loads(command("db", "upgrade", "--json")[1]) == {"version": HEAD, "latest": HEAD}
    assert command("db", "check")[0] == 0


def test_going_back_several_versions_happens_wholly_or_not_at_all(command, gate, apply):
    apply('pools.builds = 1\njobs.a = {command = "true", pool = "builds"}')
    gate.close()
    assert "would drop the data" in command("db", "downgrade", "--to", "0002")[2]
    for unknown in "2", "base", "9999", "":
        assert f"from 0001 to {HEAD}." in command("db", "downgrade", "--to", unknown)[2]
    assert gate.db.status().version == HEAD


def test_a_downgrade_spares_a_database_in_use_and_drops_no_data(command, gate, apply):
    apply('jobs.a.command = "true"')
    assert "stop its servers and workers first" in command("db", "downgrade")[2]
    assert gate.db.status().version == HEAD
    gate.close()
    *_, (status, _, error) = [command("db", "downgrade") for _ in REVISIONS]
    assert status == 1
    assert "would drop the data" in error
    assert gate.db.status().version == REVISIONS[0]
    gate.db.upgrade()
    assert [job.job_name for job in gate.jobs.list()] == ["a"]


@pytest.mark.parametrize("verb", ["status", "upgrade", "downgrade", "check", "backup"])
class TestRefusals:
    @pytest.fixture
    def words(self, verb, tmp_path):
        return "db", verb, *[tmp_path / "copy"] * (verb == "backup")

    def test_a_missing_database_is_not_made(self, command, words, tmp_path):
        status, out, error = command(*words, home=tmp_path / "absent")
        assert status == 1
        assert "There is no database" in out + error
        assert [path.name for path in tmp_path.iterdir()] == ["home"]

    def test_a_newer_database_is_left_untouched(self, command, words, home, tmp_path):
        sql(home / "oncegate.db", "UPDATE oncegate_version SET version_num = '9999'")
        before = (home / "oncegate.db").read_bytes()
        status, out, error = command(*words)
        assert status == 1
        assert "version 9999, newer than this program's" in out + error
        assert (home / "oncegate.db").read_bytes() == before
        assert not (tmp_path / "copy").exists()
