import os
import signal
import subprocess
import sys

import pytest
import typer

from oncegate.entrypoints.cli.root import app
from tests.support import processes
from tests.support.docs import PAGES

TOKEN = "fja_" + "k" * 22 + "_" + "s" * 43


def leaves(command, path=()):
    if not hasattr(command, "commands"):
        yield path, command
    for name, child in getattr(command, "commands", {}).items():
        yield from leaves(child, (*path, name))


def test_every_command_and_option_has_help_and_what_prints_has_json():
    for path, command in leaves(typer.main.get_command(app)):
        assert command.help, path
        assert all(param.help for param in command.params), path
        flags = {flag for param in command.params for flag in param.opts}
        assert ("--json" in flags) != (path[0] in ("serve", "worker", "quickstart")), path


def test_help_loads_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "oncegate", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "quickstart" in done.stdout
    assert "typer" in loaded
    assert not loaded & {"starlette", "sqlalchemy", "uvicorn", "cryptography", "httpx2", "rich"}


def test_the_shell_completes_commands(home):
    asked = {"_ONCEGATE_COMPLETE": "complete_bash", "COMP_WORDS": "oncegate tokens r"}
    done = processes.run(home, env=asked | {"COMP_CWORD": "2"})
    assert done.stdout.split() == ["rotate", "revoke"]


def test_version(cli):
    assert cli.text("--version").startswith("oncegate 0.")


def test_a_noun_alone_lists_its_commands(cli):
    result = cli("tokens")
    assert result.status == 2
    assert "rotate" in result.err


def test_only_init_makes_a_home_and_it_keeps_what_is_there(cli, tmp_path):
    cli.home = tmp_path / "new"
    for words in ("jobs", "list"), ("serve",), ("worker",), ("tls", "self-signed", "--host", "a"):
        assert "init" in cli(*words).refused()
    assert not cli.home.exists()
    assert cli.json("init") == {"home": str(cli.home)}
    device = cli.json("devices", "issue", "phone")
    cli.text("init")
    assert [each["id"] for each in cli.json("devices", "list")] == [device["id"]]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["job", "list"], "'jobs'"),
        (["jobs", "show"], "JOB"),
        (["jobs", "list", "--jsn"], "--json"),
        (["jobs", "list", "--tenant", "a"], "before the command"),
        (["--home", "", "init"], "empty"),
        (["serve", "--port", "65536"], "--port"),
        (["executions", "list", "--limit", "many"], "--limit"),
    ],
)
def test_wrong_usage_is_one_line_and_status_2(cli, words, said):
    assert said in cli(*words).refused(2)


@pytest.mark.parametrize(
    "words",
    [
        ["--database", "postgresql://gate:hunter2@127.0.0.1:1/db", "jobs", "list"],
        ["--database", "postgresql://gate:a/hunter2@127.0.0.1:1/db", "jobs", "list"],
        ["--database=postgresql://gate@127.0.0.1:1/db?password=hunter2", "init"],
        ["--database", "postgresql://127.0.0.1:1/db?a=b&%70assword=hunter2", "init"],
        ["--database", "postgresql://127.0.0.1:1/db?sslpassword=hunter2", "init"],
        ["--database", "host=127.0.0.1 password = hunter2", "init"],
    ],
)
def test_a_database_password_is_refused_and_not_repeated(cli, words):
    said = cli(*words).refused()
    assert "PGPASSWORD" in said
    assert "hunter2" not in said


@pytest.mark.parametrize(
    "words",
    [
        ["tokens", "revoke", TOKEN],
        ["tokens", "rotate", TOKEN[:-3]],
        ["tokens", "revoke", "--account", TOKEN],
        ["jobs", "show", f"Bearer {TOKEN}"],
    ],
)
def test_a_token_as_an_argument_is_refused_and_not_repeated(cli, words):
    said = cli(*words).refused()
    assert "--token-stdin" in said
    assert "sss" not in said


@pytest.mark.parametrize("words", [["hunter2"], ["--password=hunter2"], ["--password", "hunter2"]])
def test_a_password_as_an_argument_is_not_repeated(cli, words):
    assert "hunter2" not in cli("users", "set-password", "ada", *words).refused(2)


def test_an_argument_that_is_not_text_is_named(cli):
    assert "Argument 5 is not" in cli("devices", "issue", os.fsdecode(b"caf\xe9")).refused()


def test_tenants_are_apart(cli, report):
    assert len(cli.json("jobs", "list")) == 1
    assert cli.json("--tenant", "other", "jobs", "list") == []


def test_a_new_tenant_is_remarked_on_once(cli):
    create = "tokens", "create", "ci", "--scope", "metrics:read", "--json"
    assert cli(*create).err == ""
    assert "The tenant 'glboex' is new" in cli("--tenant", "glboex", *create).err
    assert cli("--tenant", "glboex", *create).err == ""


def test_every_command_of_an_execution_takes_the_consoles_short_id(cli, report):
    whole = cli.json("jobs", "run", "report")["id"]
    for command in "show", "output", "cancel":
        assert cli.json("executions", command, whole[-8:])["id"] == whole
    assert cli.json("executions", "rerun", whole[-8:])["id"] != whole


def test_an_unknown_scope_points_to_the_setting(cli):
    refusal = cli("tokens", "create", "shop", "--scope", "orders:write").refused()
    assert "the setting 'scopes'" in refusal


def test_a_closed_pipe_is_no_error_to_report(home):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run(
        [*processes.PROGRAM, "--home", home, "jobs", "list"],
        env=processes.environment({"PYTHONUNBUFFERED": ""}),
        stdout=writing,
        stderr=subprocess.PIPE,
    )
    os.close(writing)
    assert (done.returncode, done.stderr) == (1, b"")


def test_ctrl_c_is_quiet(cli, monkeypatch):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    target = "oncegate.entrypoints.cli.groups.table"
    monkeypatch.setattr(target, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        result = cli("jobs", "list")
    finally:
        signal.signal(signal.SIGINT, previous)
    assert (result.status, result.err) == (130, "")


def test_the_manual_names_every_command():
    page = PAGES["commands.md"].read_text("utf-8")
    names = [" ".join(path) for path, _ in leaves(typer.main.get_command(app))]
    assert [name for name in names if f"`{name}" not in page] == []


@pytest.mark.parametrize(
    "words",
    [("--home", "~.gate", "init"), ("--database", "~x.db", "init"), ("db", "backup", "~.old")],
)
def test_an_unknown_tilde_is_explained(cli, words):
    assert "starts with '~'" in cli(*words).refused(1)
