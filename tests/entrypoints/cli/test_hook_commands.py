"""`hooks`, and what the maintenance commands do for hooks."""

import sqlite3
from contextlib import closing

import pytest
from starlette.testclient import TestClient

from oncegate import Gate
from tests.support.commands import Commands

SECRET = "a secret that the sender chose"


@pytest.fixture
def run(home, capsys, monkeypatch):
    return Commands(home, capsys, monkeypatch)


def deliver(home, hook):
    with (
        Gate.open(home, worker=False) as gate,
        TestClient(gate.app, client=("127.0.0.1", 1)) as http,
    ):
        headers = {"Authorization": f"Bearer {hook['secret']}"}
        return http.post(hook["path"], headers=headers).status_code


def test_a_given_secret_is_used_but_neither_printed_nor_stored_in_the_clear(run, home):
    words = "hooks", "create", "shop", "--provider", "bearer", "--secret-stdin"
    assert SECRET not in run.text(*words, stdin=f"\ufeff{SECRET} \r\n".encode())
    [hook] = run.json("hooks", "list")
    assert deliver(home, hook | {"secret": SECRET}) == 200
    assert "No job subscribes" in run.text("hooks", "deliveries", "shop")
    assert not [file for file in home.glob("*.db*") if SECRET.encode() in file.read_bytes()]


@pytest.mark.parametrize("provider", ["gitlab", "slack", "stripe", "gitlab-token", "github"])
def test_the_advice_names_secret_stdin_where_the_sender_chooses_the_secret(run, provider):
    advice = run("hooks", "create", "shop", "--provider", provider).err
    assert ("--secret-stdin" in advice) is (provider in ("gitlab", "slack", "stripe"))


def test_a_trial_needs_githubs_event_and_stores_nothing(run, tmp_path):
    run.text("hooks", "create", "shop", "--provider", "github")
    words = "hooks", "test", "shop", "--body", "-"
    assert "--event" in run(*words, stdin=b"{}").refused()
    assert "neither JSON" in run(*words, "--event", "push", stdin=b"{").refused()
    assert run.json(*words, "--event", "push", stdin=b"{}")[0]["wouldStart"] is False
    assert run.json("hooks", "deliveries", "shop") == []


def test_a_secret_moves_to_the_new_pepper(run, home):
    hook = run.json("hooks", "create", "shop", "--provider", "bearer")
    run.text("keys", "rotate")
    (home / "peppers").write_text((home / "peppers").read_text().split()[-1])
    assert deliver(home, hook) == 200


def test_a_damaged_secret_is_reported_admits_no_one_and_is_mended_by_rotating(run, home):
    hook = run.json("hooks", "create", "shop", "--provider", "bearer")
    with closing(sqlite3.connect(home / "oncegate.db")) as db, db:
        db.execute("UPDATE hooks SET sealed = zeroblob(64)")
    checked = run("db", "check")
    assert "hook 'shop' is damaged" in checked.out + checked.err
    assert deliver(home, hook) == 503
    assert deliver(home, run.json("hooks", "rotate", "shop")) == 200


@pytest.mark.parametrize("change", ["revoke", "rotate"])
def test_a_restore_does_not_revive_a_hooks_secret(run, home, tmp_path, change):
    hook = run.json("hooks", "create", "shop", "--provider", "bearer")
    run.text("db", "backup", tmp_path / "backup")
    run.text("hooks", change, "shop")
    [kept] = run.json("db", "restore", tmp_path / "backup")["kept"]
    assert (kept.startswith("hook shop"), deliver(home, hook)) == (True, 401)


def test_apply_remarks_on_a_subscription_to_no_active_hook(run, tmp_path):
    file = tmp_path / "jobs.toml"
    file.write_text('[jobs.a]\ncommand = "true"\non = [{ hook = "shop" }, { hook = "shop" }]')
    remark = "Job 'a': There is no active hook named 'shop'"
    assert run("jobs", "apply", str(file), "--dry-run").err.count(remark) == 1
    run.text("hooks", "create", "shop", "--provider", "bearer")
    assert run("jobs", "apply", str(file)).err == ""
    run.text("hooks", "revoke", "shop")
    assert remark in run("jobs", "apply", str(file)).err
