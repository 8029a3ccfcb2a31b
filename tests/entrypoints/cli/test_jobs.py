import json
import re
import sys

import pytest

from oncegate.domain.errors import Unavailable
from oncegate.entrypoints.cli import waiting
from oncegate.entrypoints.library.executions import Executions
from tests.support.working import working


def test_apply_shows_what_changes(cli, tmp_path):
    file = tmp_path / "jobs.toml"
    file.write_text('[jobs.a]\ncommand = "true"\n[jobs.b]\ncommand = "true"')
    assert "dry run" in cli("jobs", "apply", file, "--dry-run").err
    assert cli.json("jobs", "list") == []
    cli.text("jobs", "apply", file)
    file.write_text('[jobs.a]\ncommand = "true"\nretries = 2')
    assert cli.text("jobs", "apply", file, "--prune").splitlines() == [
        f"~ job a: updated ({file})",
        "    retries: 0 -> 2",
        "- job b: pruned",
        "Jobs: 1 pruned, 1 updated.",
    ]
    assert cli.text("jobs", "history", "a").splitlines()[1] == "    retries: 0 -> 2"


@pytest.mark.parametrize("verb", [["apply", "--prune"], ["check"]])
def test_an_empty_path_is_not_the_current_folder(cli, tmp_path, monkeypatch, verb):
    (tmp_path / "jobs.toml").write_text('[jobs.a]\ncommand = "true"')
    monkeypatch.chdir(tmp_path)
    assert "is empty" in cli("jobs", *verb, "").refused()


def test_the_mistakes_of_a_job_file_are_printed_as_they_are(cli, gate, tmp_path):
    file = tmp_path / "jobs.toml"
    file.write_text('[jobs.a]\ncommand = "true"\ntimout = "1m"\n[jobs.b]\ncommand = []')
    with pytest.raises(ValueError, match="timeout") as raised:
        gate.jobs.apply(file)
    result = cli("jobs", "apply", file)
    assert "\n" in raised.value.detail
    assert (result.status, result.out, result.err) == (1, "", raised.value.detail + "\n")


def test_show_masks_stored_values(cli, report):
    for text in cli.text("jobs", "show", "report"), cli.text("jobs", "show", "1", "--json"):
        assert "API_KEY" in text
        assert "stored-value" not in text
    assert "did you mean 'report'" in cli("jobs", "show", "reprot").refused()


def test_disable_and_enable(cli, report):
    assert cli.json("jobs", "disable", "report")["enabled"] is False
    assert "disabled" in cli("jobs", "run", "report").refused()
    assert cli.json("jobs", "enable", "report")["enabled"] is True


def test_parameters_take_the_types_that_the_job_declares(cli, report):
    given = "--param", "day=007=a b ", "--param", "code=7", "--param", "loud=Yes"
    params = cli.json("jobs", "run", "report", *given)["params"]
    assert params == {"day": "007=a b ", "code": 7, "loud": True}
    assert "integer" in cli("jobs", "run", "report", "--param", "code=x").refused()
    assert "NAME=VALUE" in cli("jobs", "run", "report", "--param", "day").refused(2)
    assert "twice" in cli("jobs", "run", "report", *given, "--param", "code=8").refused(2)


def test_a_key_starts_one_execution(cli, report):
    first, second = (cli.json("jobs", "run", "report", "--key", "order-0001") for _ in range(2))
    assert first["id"] == second["id"]


def test_wait_exits_with_the_outcome(cli, gate, report):
    with working(gate):
        printed = cli.text("jobs", "run", "report", "--wait")
        assert re.fullmatch(r"day today\nSUCCESS in [0-9.]+m?s, execution \S+\.\n", printed)
        failed = cli("jobs", "run", "report", "--wait", "--param", "code=9", "--json")
        execution = json.loads(failed.out)
        assert (failed.status, execution["status"], execution["exitCode"]) == (3, "FAILED", 9)
        assert cli("executions", "rerun", execution["id"], "--wait").status == 3
    assert cli.text("executions", "output", execution["id"], "--follow") == "day today\n"
    assert cli.json("executions", "output", execution["id"])["output"] == "day today\n"
    assert len(cli.json("executions", "list", "--status", "failed", "--since", "1h")) == 2
    assert len(cli.json("executions", "list", "--job", "report", "--limit", "1")) == 1


def test_wait_says_when_nothing_picks_the_execution_up(cli, gate, report, monkeypatch):
    note = waiting.note

    def note_and_cancel(text):
        note(text)
        gate.executions.cancel(gate.executions.list()[0].id)

    monkeypatch.setattr(waiting, "PATIENCE", 0)
    monkeypatch.setattr(waiting, "note", note_and_cancel)
    result = cli("jobs", "run", "report", "--wait")
    assert "oncegate worker" in result.err
    assert (result.status, "CANCELLED" in result.out) == (3, True)


def test_a_wait_that_loses_the_database_exits_4(cli, gate, report, monkeypatch):
    def fail(*_, **__):
        raise Unavailable

    monkeypatch.setattr(Executions, "wait", fail)
    said = cli("jobs", "run", "report", "--wait").refused(4)
    assert gate.executions.list()[0].id in said


def test_cancel(cli, report):
    started = cli.json("jobs", "run", "report")["id"]
    assert cli.json("executions", "cancel", started)["status"] == "CANCELLED"
    assert cli.json("executions", "show", started)["history"][-1]["event"] == "cancelled"
    assert "no such execution" in cli("executions", "show", "nothing").refused()


def test_escapes_reach_a_pipe_but_no_terminal(cli, gate, report, monkeypatch):
    day = "\x1b[31mred\x1b]0;title\x07\t[bold]x[/bold]"
    with working(gate):
        ran = cli.json("jobs", "run", "report", "--param", f"day={day}", "--wait")["id"]
    assert cli.text("executions", "output", ran) == f"day {day}\n"
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert cli.text("executions", "output", ran) == "day red\\x1b]0;title\\x07\t[bold]x[/bold]\n"
    assert "\x1b" not in cli.text("executions", "show", ran)


def test_next_needs_no_home(cli, tmp_path):
    cli.home = tmp_path / "none"
    words = "jobs", "next", "0 9 * * 1-5", "--timezone", "asia/shanghai", "--after", "2027-01-01"
    assert cli.json(*words, "--count", "2") == ["2027-01-01T01:00:00Z", "2027-01-04T01:00:00Z"]
    assert cli.text(*words).startswith("2027-01-01T01:00:00Z  Fri 2027-01-01 09:00:00 CST\n")
    assert "minute" in cli("jobs", "next", "61 * * * *").refused()
    assert not cli.home.exists()


def test_wait_prints_output_while_the_job_runs(cli, gate, apply, tmp_path, monkeypatch):
    apply("""
        [jobs.a]
        command = 'echo first; until [ -e seen ]; do sleep 0.05; done; printf last; exit 7'
        timeout = "1m"
    """)
    print_output = waiting.print_output

    def print_and_release(text):
        print_output(text)
        (tmp_path / "seen").touch()

    monkeypatch.setattr(waiting, "print_output", print_and_release)
    with working(gate):
        result = cli("jobs", "run", "a", "--wait")
    first, last, outcome = result.out.splitlines()
    assert (result.status, first, last) == (3, "first", "last")
    assert re.fullmatch(r"FAILED in \S+s, execution \S+: The command exited with code 7.", outcome)


def test_apply_and_check_remark_once_on_what_several_jobs_share(cli, tmp_path):
    (file := tmp_path / "jobs.toml").write_text("""
        defaults = { command = "true", cwd = "gone" }
        jobs = { a = {}, b = {}, c = { cwd = ".", env.X.from_env = "DB_PASSWORD" } }
    """)
    for command in "check", "apply":
        result = cli("jobs", command, file)
        folder, secret = result.err.splitlines()
        assert result.status == 0
        assert re.fullmatch("Jobs 'a', 'b': .*gone.* is not a folder.*", folder)
        assert secret.startswith("Job 'c': The variable DB_PASSWORD looks like a secret")
    assert [len(each["remarks"]) for each in cli.json("jobs", "apply", file)] == [1, 1, 1]


@pytest.fixture
def two_files(tmp_path):
    for name in "shop", "blog":
        (tmp_path / name).mkdir()
        (tmp_path / name / "jobs.toml").write_text(f'[jobs.{name}]\ncommand = "true"')
    return tmp_path / "shop/jobs.toml", tmp_path / "blog/jobs.toml"


def test_pruning_with_an_unrelated_file_of_the_same_name_is_refused(cli, two_files):
    shop, blog = two_files
    assert cli("jobs", "apply", shop, "--prune").err == ""
    assert "--source" in cli("jobs", "apply", blog, "--prune").refused()
    blog.replace(shop)
    warning = cli("jobs", "apply", shop, "--prune").err
    assert warning.startswith("Job 'shop': This prunes every job of 'jobs.toml'")


def test_a_source_keeps_files_of_one_name_apart(cli, two_files):
    for file in two_files:
        assert cli("jobs", "apply", file, "--prune", "--source", file.parent.name).err == ""
    assert len(cli.json("jobs", "list")) == 2
    assert cli.json("jobs", "show", "shop")["source"] == "shop"
    assert "reserved" in cli("jobs", "apply", file, "--source", "<python>").refused()


def test_check_and_schema_need_no_home(cli, tmp_path):
    cli.home = tmp_path / "none"
    (file := tmp_path / "jobs.toml").write_text('[jobs.a]\ncommand = "true"')
    assert cli.json("jobs", "check", file) == [{"name": "a", "remarks": []}]
    file.write_text('[jobs.a]\ncommand = "true"\ntimout = "1m"')
    assert "did you mean 'timeout'" in cli("jobs", "check", file).refused()
    assert json.loads(cli.text("jobs", "schema"))["required"] == ["jobs"]
    assert not cli.home.exists()


@pytest.mark.parametrize("secret", [None, "whsec_hunter234"])
def test_apply_remarks_on_a_missing_or_malformed_webhook_secret(apply, monkeypatch, secret):
    if secret:
        monkeypatch.setenv("SHOP_HOOK_SECRET", secret)
    [change] = apply("""
        [jobs.a]
        command = "true"
        notify = { url = "https://x.example", secret_env = "SHOP_HOOK_SECRET" }
    """)
    [remark] = change.remarks
    assert "SHOP_HOOK_SECRET" in remark
    assert "hunter2" not in remark


def test_a_date_and_a_list_as_text(cli, apply):
    apply('[jobs.a]\ncommand = "true"\nparams = { day.type = "date", hosts.type = "list" }')
    params = cli.json("jobs", "run", "a", "--param", "day=2027-01-31", "--param", "hosts=a, b")
    assert params["params"] == {"day": "2027-01-31", "hosts": ["a", "b"]}


def test_a_missing_extra_is_named_by_check_and_refused_by_apply(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("oncegate.adapters.notifiers.alert.installed", lambda: False)
    (file := tmp_path / "jobs.toml").write_text(
        '[jobs.a]\ncommand = "true"\nnotify.to = "ntfy://a"'
    )
    checked = cli("jobs", "check", file)
    assert (checked.status, "oncegate[alerts]" in checked.err) == (0, True)
    assert "oncegate[alerts]" in cli("jobs", "apply", file).refused()
