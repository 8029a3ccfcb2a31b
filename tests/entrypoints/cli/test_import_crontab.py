import os
import pwd
from datetime import date

import pytest

from tests.support.docs import ROOT
from tests.support.working import working

EXAMPLE = ROOT / "tests/adapters/crontab/example.crontab"


def test_the_example_gives_the_results_in_its_comments(cli, gate, apply):
    imported = cli("jobs", "import-crontab", EXAMPLE, "--timezone", "Europe/Berlin")
    numbers = [line.partition(":")[0] for line in imported.err.splitlines()]
    assert (imported.status, numbers) == (0, ["Line 2", "Line 4", "Line 14", "Line 19", "Line 27"])
    names = [change.name for change in apply(imported.out)]
    with working(gate):
        started = [gate.trigger(name).id for name in names]
        failed, today, *rest = (gate.executions.wait(each, timeout=60) for each in started)
    assert (failed.status, failed.exit_code) == ("FAILED", 1)
    assert abs(date.fromisoformat(today.output.strip()) - today.start_time.date()).days <= 1
    printed = ["one\ntwo\n", "[  two spaces  ] $HOME/bin\n", "later\n", "again\n", "booted\n"]
    assert [execution.output for execution in rest] == printed
    assert gate.jobs.show("echo").timezone == "Europe/Berlin"
    assert gate.jobs.show("echo-2").next_fire_time.strftime("%H:%M %Z") == "01:00 UTC"
    assert gate.jobs.show("echo-4").schedules == ["@reboot"]


def test_a_command_starts_at_home_with_nothing_on_stdin(gate, apply, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    apply(gate.jobs.import_crontab("@yearly pwd; cat", timezone="UTC").toml)
    with working(gate):
        execution = gate.executions.wait(gate.trigger("pwd").id, timeout=60)
    assert execution.output == f"{tmp_path / 'home'}\n"


def test_the_comment_for_mailto_is_a_receiver_once_uncommented(gate, apply):
    toml = gate.jobs.import_crontab("MAILTO=ops@example.com\n@daily true", timezone="UTC").toml
    assert "to=ops@example.com" in toml
    apply(toml.replace("# notify", "notify"))
    assert len(gate.jobs.show("true").notify) == 1


def test_a_user_of_another_machine_passes_the_check(cli, tmp_path):
    words = "jobs", "import-crontab", "-", "--system", "--timezone", "UTC"
    (tmp_path / "cron.toml").write_text(cli(*words, stdin=b"@daily no-such-user true").out)
    assert cli("jobs", "check", tmp_path / "cron.toml").status == 0


def test_the_worker_finds_a_users_home(gate, apply):
    user = pwd.getpwuid(os.geteuid())
    apply(gate.jobs.import_crontab(f"@yearly {user.pw_name} pwd", system=True, timezone="UTC").toml)
    assert gate.jobs.show("pwd").target["cwd"] == f"~{user.pw_name}"
    with working(gate):
        assert gate.executions.wait(gate.trigger("pwd").id, timeout=60).output == f"{user.pw_dir}\n"


def test_busybox_is_a_flag(cli):
    words = "jobs", "import-crontab", "-", "--busybox", "--timezone", "UTC"
    assert 'command = "date +%F"' in cli(*words, stdin=b"@daily date +%F").out


def test_it_reads_stdin_and_needs_no_home(cli, tmp_path):
    cli.home = tmp_path / "none"
    words = "jobs", "import-crontab", "-", "--system", "--timezone", "UTC"
    assert 'user = "root"' in cli.json(*words, stdin=b"@daily root true")["toml"]
    assert not cli.home.exists()


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (b"@daily true\nwhat", "Line 2 cannot be read"),
        (b"\n# caf\xe9", "Line 2 is not UTF-8"),
        (b"\n" * 10_001, "at most 10000 lines"),
        (b"#" * (4 * 2**20 + 1), "limit of 4 MiB"),
    ],
    ids=["unreadable", "Latin-1", "lines", "bytes"],
)
def test_a_crontab_with_a_mistake_prints_no_job_file(cli, content, says):
    assert says in cli("jobs", "import-crontab", "-", "--timezone", "UTC", stdin=content).refused()
