"""`jobs import-crontab`. What is marked as Debian's was observed with its cron 3.0pl1-162."""

import re
import tomllib
from pathlib import Path

import apprise
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from oncegate.adapters import crontab
from oncegate.adapters.calendar import CronCalendar
from oncegate.domain.errors import Invalid

EXAMPLE = Path(__file__).with_name("example.crontab").read_text("utf-8")


def convert(text, system=False, timezone="UTC", busybox=False):
    return crontab.convert(text, CronCalendar(), system=system, timezone=timezone, busybox=busybox)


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
        ("@daily rm -rf /srv/cache/old%20files", "--busybox"),
        ("@daily cat%", "bare %"),
        ("@daily PGPASSWORD=hunter2 pg_dump", "hold a secret"),
        ("0 0 * * sat-sun true", "matched no day"),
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
        ("40~10 * * * * login hunter2", "within 0~59"),
        ("1,,2 * * * * login hunter2", "stray comma"),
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


@pytest.mark.parametrize(
    ("times", "allowed"),
    [
        ("10~40 3 * * *", [f"{minute} 3 * * *" for minute in range(10, 41)]),
        ("~ * * * *", [f"{minute} * * * *" for minute in range(60)]),
        ("58~ ~1 * * *", ["58 0 * * *", "58 1 * * *", "59 0 * * *", "59 1 * * *"]),
        ("0 0 * * Mon~tue,fri", ["0 0 * * 1,fri", "0 0 * * 2,fri"]),
    ],
)
def test_a_random_time_is_picked_once_for_each_command(times, allowed):
    text = "".join(f"{times} backup {number}\n" for number in range(20))
    picked = [each["schedule"] for each in jobs(text).values()]
    assert len(set(picked)) > 1
    assert set(picked) <= set(allowed)
    assert picked == [each["schedule"] for each in jobs(text).values()]
    assert picked[0] in convert(text)[1][0]


@pytest.mark.parametrize(
    ("times", "debian", "busybox"),
    [
        ("0 22-2 * * *", None, "0 22,23,0,1,2 * * *"),
        ("0 9,22-2/2 * * *", "0 9 * * *", "0 9,22,0,2 * * *"),
        ("0 0 * nov-feb *", None, "0 0 * 11,12,1,2 *"),
        ("0 0 * * fri-mon", None, "0 0 * * 5,6,0,1"),
        ("0 0 30-2 * mon", "0 0 * * mon", "0 0 30,31,1,2 * mon"),
    ],
)
def test_a_range_that_runs_backwards_fires_as_in_that_cron(times, debian, busybox):
    for is_busybox, expected in (False, debian), (True, busybox):
        assert job(f"{times} true", busybox=is_busybox).get("schedule") == expected
        assert "backwards" in convert(f"{times} true", busybox=is_busybox)[1][0]


def test_busybox_keeps_the_line_ignores_variables_and_counts_days_from_zero():
    line = r"rm -rf /srv/cache/old%20files a\%b c\\d"
    imported = job(f"HOME=/srv\n0 0 */2 * 0-6 {line}", busybox=True)
    assert (imported["command"], imported["stdin"], imported["env"]) == (line, "", {})
    assert (imported["cwd"], imported["schedule"]) == ("~", "0 0 2-31/2 * *")


def test_a_secret_is_left_out_and_each_of_its_values_gets_a_variable():
    text = (
        "# PGPASSWORD=hunter2old\nPGPASSWORD=hunter2hunter2\nUSE_AUTH=1\n@daily a\n"
        "PGPASSWORD=hunter2\nCACHE=redis://:hunter2@cache\n@daily b"
    )
    toml, remarks = convert(text)
    assert "hunter2" not in toml + "".join(remarks)
    assert [remark[:6] for remark in remarks] == ["Line 1", "Line 2", "Line 5", "Line 6"]
    a, b = (each["env"] for each in jobs(text).values())
    assert a == {"PGPASSWORD": {"secret_env": "PGPASSWORD"}, "USE_AUTH": "1"}
    assert b["PGPASSWORD"] == {"secret_env": "PGPASSWORD_2"}
    assert b["CACHE"] == {"secret_env": "CACHE"}


@pytest.mark.parametrize(
    ("mail_to", "host", "recipients"),
    [
        ("root", "localhost", ["root@localhost"]),
        ("root, ops@example.com", "localhost", ["root@localhost", "ops@example.com"]),
        ("a+b@example.com,c@example.com", "mx.example.com", ["a+b@example.com", "c@example.com"]),
    ],
)
def test_apprise_understands_the_hint_for_mailto(mail_to, host, recipients):
    urls = re.findall(r'mailtos?://[^\s"]+', convert(f"MAILTO={mail_to}\n@daily true")[0])
    filled = (re.sub("USER|SENDER", "me@example.com", url).replace("SERVER", host) for url in urls)
    mails = map(apprise.Apprise.instantiate, filled)
    sent = [(mail.smtp_host, address) for mail in mails for _, address in mail.targets]
    assert sent == [(host, recipient) for recipient in recipients]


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


def test_a_line_with_a_bash_redirection_gets_bash():
    found = jobs("@daily dump &> log\n@daily load > log")
    assert [each.get("shell") for each in found.values()] == ["/bin/bash", None]
