import json
import os
import secrets
import subprocess
from contextlib import suppress

import pytest
import segno

from oncegate.domain.secret import Secret
from tests.support import processes

CREATE = "tokens", "create", "ci", "--scope", "jobs:read", "--job", "report"
PASSWORD = " correct hörse battery "


def test_a_token_is_printed_whole_and_once(cli, report, http, monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    name, token = cli.text(*CREATE).splitlines()[-1].split()
    assert name == "token"
    assert http.get("/openapi/v1/jobs", headers={"Authorization": f"Bearer {token}"}).is_success
    for words in ["tokens", "list"], ["audit", "list"]:
        for text in cli.text(*words), cli.text(*words, "--json"):
            assert token[4:26] in text
            assert "jobs:read" in text
            assert token[27:] not in text


def test_update_replaces_what_is_given(cli, report):
    made = cli.json(*CREATE, "--allow-ip", "10.0.0.0/8", "--read-limit", 5, "--host-limit", 6)
    update = "tokens", "update", made["keyId"]
    changed = cli.json(*update, "--group", "finance", "--trigger-limit", 7, "--expires", "1d")
    assert (changed["jobs"], changed["groups"]) == ([], ["finance"])
    assert [changed[f"{kind}Limit"] for kind in ("read", "host", "trigger")] == [5, 6, 7]
    assert (changed["scopes"], changed["allowIps"]) == (["jobs:read"], ["10.0.0.0/8"])
    assert changed["expiresAt"] < made["expiresAt"]
    assert "--allow-ip" in cli(*update, "--any-ip", "--allow-ip", "::1").refused(2)
    assert cli.json(*update, "--any-ip")["allowIps"] == []


@pytest.mark.parametrize(("start", "dashes"), [(b"\xf8\x00", "-A"), (b"\xfb\xe0", "--")])
def test_a_key_id_may_begin_with_dashes(cli, report, monkeypatch, start, dashes):
    monkeypatch.setattr(secrets, "token_bytes", lambda size: start + bytes(size - 2))
    key_id = cli.json(*CREATE)["keyId"]
    monkeypatch.setattr(secrets, "token_bytes", lambda size: b"\x01" * size)
    assert key_id.startswith(dashes)
    assert cli.json("tokens", "update", key_id, "--read-limit", 3)["readLimit"] == 3
    assert cli.json("tokens", "rotate", "--overlap", "1h", key_id)["keyId"] != key_id
    assert len(cli.json("tokens", "list", "--status", "active")) == 2
    assert cli.json("tokens", "revoke", key_id)["status"] == "REVOKED"
    assert "REVOKED" in cli.text("tokens", "revoke", "--", key_id)
    assert "--account" in cli("tokens", "revoke", "--acount", "ci").refused(2)
    assert "--account" in cli("tokens", "revoke", "ci").refused(1)


def test_revoke_by_token_and_by_account(cli, report):
    leaked, *others = (cli.json(*CREATE) for _ in range(3))
    pasted = f"\ufeff {leaked['token']}\r\n".encode()
    assert cli.json("tokens", "revoke", "--token-stdin", stdin=pasted)["keyId"] == leaked["keyId"]
    revoked = cli.json("tokens", "revoke", "--account", "ci")
    assert {each["keyId"] for each in revoked} == {each["keyId"] for each in others}
    for words in [], ["--account", "ci", "--token-stdin"]:
        assert "exactly one" in cli("tokens", "revoke", *words).refused(2)


def has_password(runtime, password):
    stored = runtime.store.read(lambda tx: tx.users.named("ada")).password_hash
    return runtime.passwords.verify(Secret(password), stored)


@pytest.mark.parametrize("form", ["{}", "{}\n", "\ufeff{}\r\n"])
def test_a_password_from_stdin_keeps_its_spaces(cli, runtime, form):
    typed = form.format(PASSWORD).encode()
    cli.text("users", "create", "ada", "--role", "Admin", "--password-stdin", stdin=typed)
    assert has_password(runtime, PASSWORD)


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        (b"", "at least 12 characters"),
        (b"\xe9" * 20, "UTF-8"),
        (b"x" * 5000, "more than a password"),
    ],
    ids=["empty", "latin-1", "long"],
)
def test_a_bad_password_makes_no_user(cli, typed, said):
    words = "users", "create", "ada", "--role", "admin"
    assert said in cli(*words, "--password-stdin", stdin=typed).refused()
    assert "ONCEGATE_PASSWORD" in cli(*words, stdin=typed).refused()
    assert cli.json("users", "list") == []


def test_a_users_life(cli, runtime, monkeypatch):
    monkeypatch.setenv("ONCEGATE_PASSWORD", PASSWORD)
    made = cli.json("users", "create", "ada", "--role", "admin", "--can", "tokens:*")
    assert len(made["permissions"]) == 4
    assert has_password(runtime, PASSWORD)
    cli.text("users", "set-password", "ada", "--password-stdin", stdin=b"another long phrase")
    assert has_password(runtime, "another long phrase")
    assert cli.json("users", "set-permissions", "ada")["permissions"] == []
    assert cli.json("users", "disable", "ada")["enabled"] is False
    assert cli.json("users", "enable", "ada")["enabled"] is True
    row = cli.text("users", "list").splitlines()[1]
    assert row.split() == ["ada", "admin", "yes", "-", "-", "-", "yes", "-"]
    assert "enabled: no -> yes" in cli.text("audit", "list", "--limit", 1, "--since", "1h")
    assert cli.json("audit", "list", "--until", "1h") == []
    assert cli.json("audit", "list", "--actor", "someone else") == []


def test_a_devices_life(cli, report):
    made = cli.json("devices", "issue", "手机 [red]", "--kind", "paired", "--job", "report")
    assert (made["kind"], made["jobs"]) == ("paired", ["report"])
    assert cli.json("devices", "disable", made["id"])["enabled"] is False
    assert cli.json("devices", "enable", made["id"])["enabled"] is True
    assert cli.json("devices", "unbind", made["id"])["username"] is None
    assert cli.json("devices", "revoke", made["id"])["status"] == "REVOKED"
    headings, row = cli.text("devices", "list").splitlines()
    assert row.startswith(f"{made['id']}  手机 [red]  paired")
    assert row.index("paired") + len("手机") == headings.index("KIND")  # each is two cells wide
    assert made["secret"] not in cli.text("devices", "list", "--json")


def test_a_devices_qr_code_holds_the_address_id_and_secret(cli, report, monkeypatch):
    issue = "devices", "issue", "phone", "--job", "report", "--qr"
    assert "'public_url'" in cli(*issue).refused()
    monkeypatch.setenv("ONCEGATE_PUBLIC_URL", "https://gate.invalid/ops/")
    assert cli(*issue, "--json").status == 2
    assert cli.json("devices", "list") == []

    facts, drawing = cli.text(*issue).split("\n\n")
    shown = dict(line.split(maxsplit=1) for line in facts.splitlines())
    fields = {"url": "https://gate.invalid/ops"} | {n: shown[n] for n in ("id", "kind", "secret")}
    code = segno.make_qr(json.dumps(fields, separators=(",", ":")), error="m")
    lines = drawing.splitlines()
    drawn = [tuple(each in dark for each in line) for line in lines for dark in ("▀█", "▄█")]
    assert drawn[:-1] == list(code.matrix_iter(border=4))


def test_at_a_terminal_the_password_is_asked_twice_and_not_shown(home, runtime):
    keyboard, terminal = os.openpty()
    words = "--home", home, "users", "create", "ada", "--role", "admin"
    with subprocess.Popen(
        [*processes.PROGRAM, *words],
        env=processes.environment(),
        stdin=terminal,
        stdout=terminal,
        stderr=terminal,
        start_new_session=True,  # away from the terminal of whoever runs the tests
    ) as process:
        os.close(terminal)
        screen = b""
        with suppress(OSError), os.fdopen(keyboard, "r+b", buffering=0) as wire:
            while shown := wire.read(4096):
                screen += shown
                if screen.endswith((b"Password: ", b"confirmation: ")):
                    wire.write(b"typed at the keys\n")
    assert process.returncode == 0, screen
    assert b"confirmation" in screen
    assert b"typed" not in screen
    assert has_password(runtime, "typed at the keys")


@pytest.mark.parametrize("words", [CREATE, ("devices", "issue", "till")])
def test_a_group_without_jobs_is_granted_with_a_remark(cli, report, words):
    done = cli(*words, "--group", "finance", "--group", "finanse", "--json")
    assert (done.status, "finanse" in done.out) == (0, True)
    assert done.err == "No job is in the group 'finanse' yet; did you mean 'finance'?\n"
