"""`jobs import-crontab`. What is marked as Debian's was observed with its cron 3.0pl1-162."""

import tomllib
from pathlib import Path

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from oncegate.adapters import crontab
from oncegate.adapters.calendar import CronCalendar
from oncegate.domain.errors import Invalid

EXAMPLE = Path(__file__).with_name("example.crontab").read_text("utf-8")


def convert(text, system=False, timezone="UTC"):
    return crontab.convert(text, CronCalendar(), system=system, timezone=timezone)


def jobs(text, **options):
    """Each job's keys, with the defaults filled in."""
    document = tomllib.loads(convert(text, **options)[0])
    defaults = document["defaults"]
    return {
        name: defaults | job | {"env": defaults.get("env", {}) | job.get("env", {})}
        for name, job in document["jobs"].items()
    }


def job(text, **options):
    [only] = jobs(text, **options).values()
    return only


@pytest.mark.parametrize(
    ("written", "command", "stdin"),
    [
        (r"date +\%F", "date +%F", ""),
        (r"printf 'c\\d' 'e\f' 'g\\\%h'", r"printf 'c\d' 'e\f' 'g\%h'", ""),
        ("cat%one%two", "cat", "one\ntwo\n"),
        ("cat%one%two%", "cat", "one\ntwo\n"),
        ("cat%", "cat", ""),
        ("cat%a\\%b%c\\d%%e\\\\%f\\", "cat", "a%b\nc\\d\n\ne\\%f\\\n"),
        (r"cat%a\\b\\\%c", "cat", "a\\\\b\\\\%c\n"),
        (r"echo x \\%in", "echo x \\", "in\n"),
        ('echo "a%b"', 'echo "a', 'b"\n'),
        ("cat%it's $HOME  ", "cat", "it's $HOME  \n"),
        ("echo trailing\\", "echo trailing\\", ""),
    ],
)
def test_percent_signs_and_backslashes_as_in_debians_cron(written, command, stdin):
    imported = job(f"* * * * * {written}")
    assert (imported["command"], imported["stdin"]) == (command, stdin)


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("A=$HOME/bin", "$HOME/bin"),
        ("A = \ta b  c   ", "a b  c"),
        ("A=a # not a comment", "a # not a comment"),
        ("A=' single \"x\"'", ' single "x"'),
        ("A=it's 100%", "it's 100%"),
        ('A=""', ""),
        ('"A"==x=y', "=x=y"),
    ],
)
def test_values_as_in_debians_cron(line, value):
    assert job(f"{line}\n@daily true")["env"] == {"A": value}


def test_a_variable_holds_only_below_its_line():
    text = "@daily a\nHOME=/srv\nSHELL=/bin/bash\nCRON_TZ=Asia/Tokyo\n@daily b\nCRON_TZ=\n@daily c"
    a, b, c = jobs(text).values()
    assert (a["cwd"], a.get("shell"), a["timezone"], a["env"]) == ("~", None, "UTC", {})
    assert (b["cwd"], b["shell"], b["timezone"]) == ("/srv", "/bin/bash", "Asia/Tokyo")
    assert (c["timezone"], c["env"]["HOME"], c["timeout"]) == ("UTC", "/srv", "none")


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + EXAMPLE,
        EXAMPLE.replace("\n", "\r\n"),
        EXAMPLE.rstrip("\n"),
        EXAMPLE.replace("\n", "\n \t"),
        EXAMPLE.replace("* * *", "*\t*  *"),
    ],
    ids=["BOM", "CRLF", "no final newline", "indented", "tabs"],
)
def test_a_crontab_as_people_save_it(saved):
    assert convert(saved) == convert(EXAMPLE)


def test_a_system_crontab_has_a_user_column():
    text = "17 *\t* * *\troot\tcd / && run-parts /etc/cron.hourly\n@daily no-such-user ./a.sh"
    parts, other = jobs(text, system=True).values()
    assert (parts["user"], parts["cwd"]) == ("root", "~root")
    assert (parts["command"], other["command"]) == ("cd / && run-parts /etc/cron.hourly", "./a.sh")
    remarks = "\n".join(convert(text, system=True)[1])
    assert "Line 1: Jobs of root run only" in remarks
    assert "Line 2: This machine has no user no-such-user" in remarks


def test_jobs_are_named_after_their_programs():
    commands = [
        "cd /srv && nice -n 19 ./backup.sh --all",
        "backup-2",
        "flock -n /tmp/a.lock /usr/bin/python3 $HOME/bin/backup.py",
        "TOKEN=abc curl https://x.example",
        "test -x /usr/sbin/anacron || { cd / && run-parts --report /etc/cron.daily; }",
        "./备份.sh",
    ]
    names = list(jobs("".join(f"@daily {command}\n" for command in commands)))
    assert names == ["backup", "backup-2", "backup-3", "curl", "run-parts", "job"]


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("@reboot true", "start the worker at boot"),
        ("@daily nohup server &", "leaves running"),
        ("@daily true &> log", "/bin/bash"),
        ("@daily date +%F", "bare %"),
        ("@daily root true", "--system"),
        ("0 0 9 * * ? true", "sixth"),
        ("*/90 * * * * true", "runs this as '*/60 * * * *'"),
        ("0 0 30 2 * true", "no schedule"),
        ("MAILTO=ops", "notify"),
        ("LOGNAME=other", "left out"),
        ("RANDOM_DELAY=5", "no random delay"),
        ('A="a "', "Debian's cron drops them"),
    ],
)
def test_a_line_that_will_differ_is_named(line, says):
    [remark] = convert(f"@daily first\n{line}")[1]
    assert remark.startswith("Line 2: ")
    assert says in remark


def test_ordinary_lines_get_no_remark():
    assert convert('MAILTO=""\n*/5 * * * * a && b "x & y" >/dev/null 2>&1')[1] == []


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("export TOKEN=hunter2", "neither NAME=value"),
        ('TOKEN="hunter2', "matching one"),
        ("A.B=hunter2", "variable's name"),
        ("61 * * * * login hunter2", "minute '61'"),
        ("* * * * *", "no command"),
        ("@dialy login hunter2", "did you mean '@daily'"),
        ("@daily\u00a0hunter2", "neither NAME=value"),
        ("# comment\r@daily hunter2", "carriage return"),
        ("CRON_TZ=Asia/Shangai", "did you mean 'Asia/Shanghai'"),
        ("SHELL=/bin/bash -l", "no arguments"),
        ("HOME=$HOME/hunter2", "full path"),
        pytest.param("@daily " + "x" * 10_000, "over 10000 characters", id="long"),
    ],
)
def test_a_line_that_cannot_be_read_is_named_and_not_quoted(line, says):
    with pytest.raises(Invalid, match=says) as caught:
        convert(f"@daily true\n{line}\n\n{line}")
    said = caught.value.detail
    assert [each[:6] for each in said.splitlines()] == ["Line 2", "Line 4"]
    assert "hunter2" not in said


def test_comments_are_kept_even_with_no_job():
    toml, [remark] = convert("# 0 1 * * * paused.sh\n")
    assert "no entries" in remark
    assert "# 0 1 * * * paused.sh\n" in toml
    assert tomllib.loads(toml)["jobs"] == {}


def test_the_zone_is_the_machines_unless_given(monkeypatch):
    monkeypatch.setattr("tzlocal.get_localzone_name", lambda: "Europe/Berlin")
    assert job("@daily true", timezone=None)["timezone"] == "Europe/Berlin"
    monkeypatch.setattr("tzlocal.get_localzone_name", lambda: None)
    with pytest.raises(Invalid, match="give the timezone"):
        convert("@daily true", timezone=None)


AWKWARD = st.sampled_from("\"'#[]=\t\x1b\x7f\x85\u2028")
TEXT = st.text(AWKWARD | st.characters(codec="utf-8", exclude_characters="\0\r\n%\\"))


@seed(1)
@settings(max_examples=60, deadline=None, database=None)
@given(TEXT)
def test_any_text_gives_valid_toml_and_arrives_unchanged(text):
    imported = job(f"#{text}\nMAILTO=a{text}z\n@daily a{text}z%{text}z")
    assert imported["env"]["MAILTO"] == imported["command"] == f"a{text}z"
    assert imported["stdin"] == f"{text}z\n"
