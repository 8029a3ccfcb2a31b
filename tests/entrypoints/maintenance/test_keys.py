"""`keys rotate`."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from oncegate import Gate
from oncegate.entrypoints.runtime import Runtime
from tests.support.working import ended, sql, working

NEW = "a-new-pepper-for-tests-only-0123456789"


@pytest.fixture
def other(runtime):
    """Shares nothing with `gate` but the home, as another process would."""
    with Gate(Runtime(runtime.setup).open()) as gate:
        yield gate


def admitted(http, issued):
    headers = {"Authorization": f"Bearer {issued.token}"}
    return http.get("/openapi/v1/jobs", headers=headers).status_code == 200


@pytest.mark.parametrize("database", ["sqlite", "postgres"], indirect=True)
def test_a_running_server_follows_and_old_tokens_work(gate, other, apply, http, home, tmp_path):
    apply('jobs.a.command = "true"')
    old = gate.tokens.create("old", scopes="jobs:read", jobs="a")
    [first] = other.keys.rotate().old_peppers
    assert (first.position, first.needed) == (1, True)
    new = other.tokens.create("new", scopes="jobs:read", jobs="a")
    assert admitted(http, old)
    assert admitted(http, new)
    (tmp_path / "b.toml").write_text('jobs.b.command = "echo fine"')
    other.jobs.apply(tmp_path / "b.toml")
    with working(gate):
        assert ended(gate, gate.trigger("b")).output == "fine\n"

    successor = gate.tokens.rotate(old.key_id)
    assert [each.needed for each in other.keys.rotate().old_peppers] == [False, True]
    (home / "peppers").write_text((home / "peppers").read_text().partition("\n")[2])
    assert admitted(http, successor)
    with Gate(Runtime(gate._runtime.setup).open()) as restarted:
        assert restarted.db.check().problems == []
    assert [event.action for event in gate.audit.list()].count("keys.rotate") == 2


def test_rotations_at_once_lose_no_pepper(gate, other, home):
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda each: [each.keys.rotate() for _ in range(4)], (gate, other)))
    assert len(set((home / "peppers").read_text().split())) == 9
    assert not (home / "peppers").stat().st_mode & 0o077


def test_a_damaged_definition_does_not_stop_a_rotation(gate, apply, database):
    apply("defaults.command = 'true'\njobs = { bad = {}, good = {} }")
    sql(database, "UPDATE revisions SET sealed = zeroblob(99) WHERE job_id = 1")
    newest = gate.keys.rotate().pepper_id
    assert sql(database, "SELECT job_id FROM revisions WHERE pepper_id = ?", newest) == [(2,)]


def test_a_pepper_in_the_environment_is_changed_there(command, apply, home, monkeypatch):
    apply('jobs.a.command = "true"')
    old = (home / "peppers").read_text().strip()
    (home / "peppers").unlink()
    monkeypatch.setenv("ONCEGATE_PEPPER", old)
    status, _, error = command("keys", "rotate")
    assert status == 1
    assert "move it to 'old_peppers'" in error

    monkeypatch.setenv("ONCEGATE_OLD_PEPPERS", old)
    monkeypatch.setenv("ONCEGATE_PEPPER", NEW)
    status, out, error = command("keys", "rotate", "--json")
    assert [each["needed"] for each in json.loads(out)["oldPeppers"]] == [False]
    assert old not in out + error
    assert NEW not in out + error
    monkeypatch.delenv("ONCEGATE_OLD_PEPPERS")
    assert command("db", "check")[0] == 0
    assert not (home / "peppers").exists()
