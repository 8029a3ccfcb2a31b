"""A command at a gate elsewhere prints what it prints on the gate, within the person's reach."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from functools import cache, partial

import pytest
import typer

from oncegate.entrypoints.admin_client import transport
from oncegate.entrypoints.cli.root import app
from oncegate.entrypoints.client.transport import Connection
from oncegate.entrypoints.runtime import Setup
from tests.support.clock import HeldClock
from tests.support.commands import Commands, RemoteCommands
from tests.support.logins import PASSWORD, device_headers
from tests.support.wire import listening

JOBS = """
    [pools]
    db = 2

    [jobs.scan]
    group = "open"
    device = true
    schedule = "0 9 * * *"
    timezone = "Europe/Berlin"
    params.shelf = { type = "integer", default = 1 }
    params.day = { type = "date", required = false }
    on = [{ hook = "shop" }]

    [jobs.wipe]
    group = "open"
    device = true
    approval = { by = ["ada", "pat"] }

    [jobs.all-shelves]
    group = "open"
    steps.each = { job = "scan", for_each = [1, 2, 3], params.shelf.from = "item" }

    [jobs.payroll]
    group = "classified"
    device = true
    schedule = "0 9 * * *"
    approval = { by = ["ada", "pat"] }
"""
SAME = """
    0 jobs list
    0 jobs list --status ENABLED --name SC --sort next
    0 jobs list --name ''
    1 jobs list --status BROKEN
    0 jobs show scan
    0 jobs show all-shelves
    1 jobs show scna
    0 jobs history scan
    0 jobs next --job scan --count 2 --after 2031-01-01T00:00
    0 jobs next '0 9 * * *'
    0 jobs schema
    0 jobs check {file}
    1 jobs import-crontab {file}.missing
    0 access who scan
    0 executions list
    0 executions list --limit 3 --skip 2 --sort oldest
    0 executions list --job scan --status ANY_FAILURE --since 12h
    0 executions list --grep 'SHELF FELL'
    0 executions list --grep shelf --limit 1
    1 executions list --grep ''
    2 executions list --after 5
    0 executions show {failed}
    0 executions show {short}
    0 executions show {workflow}
    1 executions show 0123abcd
    0 executions output {short}
    0 executions output {failed} --follow
    0 executions files {short}
    0 executions items {fan_out}
    0 executions items {fan_out} --limit 2
    1 executions items {failed}
    0 executions pending
    0 executions pending --limit 1
    0 workers list
    0 pools list
    0 tokens list
    0 tokens list --account ci
    0 trusts list
    0 devices list
    0 hooks list
    0 hooks deliveries shop
    0 audit list
    0 audit list --action token --limit 1
    1 status
"""
SAME_BUT_FOR_THE_ACTOR = """
    0 executions approve {asked} --comment 'go ahead'
    1 executions deny {asked}
    0 executions deny {asked_too}
    0 executions cancel {asked}
    0 jobs run scan --param shelf=7 --param day=2031-01-31 --delay 1h --key first-key
    0 jobs run scan --param shelf=7 --param day=2031-01-31 --delay 1h --key first-key --json
    1 jobs run scan --param shelf=8 --key first-key
    1 jobs run scan --param shelf=many
    1 jobs run scan --key short
    0 executions rerun {short}
    0 jobs backfill scan --since 3d --dry-run --json
    0 jobs backfill scan --since 3d
    1 jobs backfill wipe --since 3d
    0 pause --group open --for 1h --reason 'a new disk' --json
    0 pause --job payroll --reason audit --wait
    0 jobs run scan --despite-pause
    0 resume --group open
    0 resume --job payroll --json
    0 jobs disable scan
    1 jobs run scan
    0 executions cancel --job scan --waiting
    0 executions cancel --job scan --waiting --json
    0 jobs enable scan
    0 notify send-now
    0 notify send-now scan --json
    0 tokens create new --scope jobs:read --group opn --allow-ip 10.0.0.0/8 --metadata a=b
    0 tokens rotate {key} --overlap 1h
    0 tokens revoke {key}
    0 trusts revoke pipeline
    0 devices revoke {device}
    0 hooks revoke shop
"""
ONLY_ON_THE_GATE = """
    init; quickstart --port 0; serve; worker; tls self-signed --host localhost; tenants list
    jobs apply x; notify test; keys rotate; tokens update x; hooks create x --provider bearer
    hooks rotate x; hooks test x --body {file}; trusts create x --scope jobs:read
    users create x --role admin; users update x; users list; users enable x; users disable x
    users set-password x; users reset-second-factor x; users set-permissions x
    devices issue x; devices update x; devices enable x; devices disable x; devices unbind x
    db status; db upgrade; db downgrade --to 0015; db check; db backup x; db restore x; db compact
    db copy x; tokens revoke --account ci; serve --app shop:gate
"""
BUILT_ONCE = cache(typer.main.get_command)
"""Building the commands would take most of the time of these tests."""
SIGN_IN_OR_USE_A_TOKEN = {"login", "logout", "call"}
RANDOM = r"[0-9a-f-]{36}|fja_[\w-]+|(?<![\w-])[\w-]{22}(?![\w-])"


def rows(table):
    return [line.strip().split(" ", 1) for line in table.strip().splitlines()]


@pytest.fixture
def clock():
    return HeldClock()


@pytest.fixture
def things(gate, http, apply, tmp_path, clock):
    """Something for every command to show or change."""
    gate.users.create("ada", role="admin", password=PASSWORD, can="tokens:*")
    hook = gate.hooks.create("shop", provider="bearer")
    apply(JOBS)
    headers = device_headers(device := gate.devices.issue("till", jobs="scan"))
    gate.devices.issue("web-1", kind="worker", groups="open")
    for status in "SUCCESS", "FAILED":
        clock.advance("1s")
        ran = gate.trigger("scan").id
        claim = headers | {"Idempotency-Key": ran}
        http.post("/api/v1/device/claims", headers=claim).raise_for_status()
        path = f"/api/v1/device/executions/{ran}"
        http.post(f"{path}/evidence", headers=headers, files={"file": ("a.txt", b"\xff1")})
        result = {"attempt": 1, "status": status, "output": "the shelf fell 倒了\n"}
        http.post(f"{path}/result", headers=headers, json=result).raise_for_status()
    http.post(hook.path, headers={"Authorization": f"Bearer {hook.secret}"}, json={})
    terms = {"issuer": "https://issuer.example", "claims": {"sub": "main"}}
    gate.trusts.create("pipeline", scopes="metrics:read", **terms)
    gate.tokens.create("other", scopes="metrics:read")
    workflow = gate.trigger("all-shelves")
    return {
        "file": tmp_path / "jobs.toml",
        "failed": ran,
        "short": ran[-8:],
        "workflow": workflow.id,
        "fan_out": workflow.steps[0].id,
        "asked": gate.trigger("wipe").id,
        "asked_too": gate.trigger("wipe").id,
        "outside": gate.trigger("payroll").id,
        "key": gate.tokens.create("ci", scopes="metrics:read").key_id,
        "device": device.id,
    }


@pytest.fixture
def remote(gate, things, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(transport, "PAGE_SIZE", 2)
    monkeypatch.setattr(typer.main, "get_command", BUILT_ONCE)
    with listening(gate.app) as url:
        commands = RemoteCommands(url, tmp_path / "laptop", capsys, monkeypatch)
        assert commands.login().status == 0
        yield commands


@pytest.fixture
def local(remote, gate, home, clock, tmp_path, capsys, monkeypatch):
    """Commands on a copy of the remote gate's home."""
    gate.close()
    copy = shutil.copytree(home, tmp_path / "copy", ignore=shutil.ignore_patterns("*.sock"))
    monkeypatch.setattr("oncegate.entrypoints.runtime.Setup", partial(Setup, clock=clock))
    return Commands(copy, capsys, monkeypatch)


def test_a_command_prints_the_same_and_exits_the_same_on_the_gate_and_away_from_it(
    local, remote, things, runtime
):
    for status, line in rows(SAME):
        for form in [], ["--json"]:
            words = shlex.split(line.format(**things)) + form
            here, there = local(*words), remote(*words)
            assert (here.status, here) == (int(status), there), words
    # A person's start has the cause `console`, and one on the gate the cause `command`.
    actors = rf"{re.escape(runtime.local_caller.actor)}|(admin|user):ada|command|console"

    def blurred(result):
        texts = (re.sub(f"{actors}|{RANDOM}", "*", each) for each in (result.out, result.err))
        return [result.status, *(re.sub(" +", " ", each) for each in texts)]

    for status, line in rows(SAME_BUT_FOR_THE_ACTOR):
        words = shlex.split(line.format(**things))
        here, there = local(*words), remote(*words)
        assert (here.status, blurred(here)) == (int(status), blurred(there)), (words, here)


def test_no_command_is_left_out_of_the_tables():
    def names(command, *path):
        children = getattr(command, "commands", {}).items()
        return [n for name, each in children for n in names(each, *path, name)] or [" ".join(path)]

    lines = [line for _, line in rows(SAME) + rows(SAME_BUT_FOR_THE_ACTOR)]
    lines += [*re.split(r"[;\n]\s*", ONLY_ON_THE_GATE), *SIGN_IN_OR_USE_A_TOKEN]
    every = names(typer.main.get_command(app))
    assert len(every) > 60
    assert [n for n in every if not any(f"{line} ".startswith(f"{n} ") for line in lines)] == []


def test_the_other_commands_say_that_they_run_only_on_the_gate(
    remote, things, tmp_path, monkeypatch
):
    (folder := tmp_path / "empty").mkdir()
    monkeypatch.chdir(folder)
    for line in re.split(r"[;\n]\s*", ONLY_ON_THE_GATE.strip()):
        assert "runs only on the gate" in remote(*line.format(**things).split()).refused(), line
    assert list(folder.iterdir()) == []
    for option in "--home", "--database", "--tenant":
        assert "cannot be used with --url" in remote(option, "x", "jobs", "list").refused(2)


@pytest.mark.parametrize("role", ["viewer", "operator"])
def test_nothing_outside_the_role_or_the_grant_shows_or_changes(role, remote, gate, things):
    gate.users.create("pat", role=role, password=PASSWORD, groups="open")
    assert remote.login("pat").status == 0
    reads = r"jobs (list|show|next|schema|check)|executions (list|show|output|files|items)|status"
    operates = r"jobs (run|backfill)|executions (pending|approve|deny|cancel|rerun)|notify"
    allowed = reads if role == "viewer" else f"{reads}|{operates}"
    for _, line in rows(SAME) + rows(SAME_BUT_FOR_THE_ACTOR):
        seen = remote(*shlex.split(line.format(**things)))
        assert not re.search(f"payroll|classified|{things['outside']}", seen.out + seen.err), line
        is_for_admins = "--despite-pause" in line or not re.match(allowed, line)
        if not re.search("crontab|--key short|=many", line):  # These fail before any request.
            assert ("not allowed" in seen.err) == is_for_admins, (line, seen)
    for line in (
        "jobs show payroll",
        "jobs next --job payroll",
        "jobs run payroll",
        "jobs backfill payroll --since 3d",
        "executions cancel --job payroll --waiting",
        *(f"executions {verb} {things['outside']}" for verb in ("show", "files", "approve")),
        f"executions output {things['outside']} --follow",
    ):
        assert re.match("There is no|You are not allowed", remote(*line.split()).refused()), line
    assert [each.status for each in gate.executions.list(job="payroll")] == ["ACCEPTED"]


def test_a_list_says_when_it_is_cut_and_skip_goes_on(local, remote):
    for commands in local, remote:
        for noun in "executions", "audit":
            whole, parts = commands.json(noun, "list"), []
            while (
                part := commands(noun, "list", "--limit", 4, "--skip", len(parts), "--json")
            ).err:
                parts += json.loads(part.out)
                assert f"use --skip {len(parts)}," in part.err
            assert len(whole) > len(parts) >= 4
            assert parts + json.loads(part.out) == whole
            assert commands(noun, "list", "--limit", len(whole)).err == ""


def test_a_list_that_grows_while_it_is_read_repeats_nothing(remote, gate, monkeypatch):
    before, ask = remote.json("executions", "list"), Connection.ask

    def ask_and_trigger(*arguments):
        page = ask(*arguments)
        gate.trigger("wipe")
        return page

    monkeypatch.setattr(Connection, "ask", ask_and_trigger)
    assert remote.json("executions", "list") == before


def test_files_are_downloaded(remote, things, tmp_path):
    remote.text("executions", "files", things["short"], "--download", tmp_path / "saved")
    assert [each.read_bytes() for each in (tmp_path / "saved").rglob("a.txt")] == [b"\xff1"]


def test_an_empty_or_slashed_name_selects_nothing_else(remote):
    for words in (
        ("notify", "send-now", ""),
        ("executions", "list", "--job", ""),
        ("jobs", "show", ""),
        ("jobs", "show", "scan/history"),
        ("jobs", "show", "scan?x"),
    ):
        assert re.search("is empty|Nothing has|There is no job", remote(*words).refused()), words


def test_a_remote_command_loads_no_server_and_no_database(remote):
    script = (
        "import sys; from oncegate.entrypoints.cli import main;"
        f"assert main(['--url', '{remote.url}', 'executions', 'list']) == 0; print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "scan" in loaded
    assert not loaded & {"sqlalchemy", "starlette", "oncegate.entrypoints.runtime"}
