import traceback
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from oncegate.adapters import jobfile
from oncegate.adapters.calendar import CronCalendar
from oncegate.domain.errors import Invalid
from oncegate.domain.jobs.jobs import Definition
from oncegate.domain.jobs.params import Param, ParamType
from oncegate.domain.jobs.receivers import Ending, Webhook
from oncegate.domain.jobs.rules import Misfire, Overlap, Rules
from oncegate.domain.jobs.targets import Command, FromEnv, Http, OnDevice, Python
from oncegate.domain.secret import Secret
from oncegate.domain.values import replace

FULL = """\
[jobs.daily-report]
group = "财务"
description = "Yesterday's café sales"
command = '''
./fetch.sh
./report.sh --pdf'''
cwd = "reports"
env = { REGION = "eu", API_KEY = { from_env = "REPORT_KEY" } }
schedule = "0 9 * * 1-5"
timezone = "Asia/Shanghai"
misfire = "run-once"
timeout = "10m"
overlap = "queue"
retries = 2
backoff = "5s"
idempotency_ttl = "7d"
lease = "1m"
share_output = true
notify = [{ url = "https://hooks.example/x", secret_env = "HOOK_SECRET", on = ["failure"] }]

[jobs.daily-report.params.day]
default = "mon"
choices = ["mon", "tue"]
pattern = "[a-z]+"
description = "Which day"

[jobs.daily-report.params.share]
type = "number"
default = 0.5
"""
JOB = '[jobs.a]\ncommand = "true"\n'


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(content):
        path = Path("jobs.toml")
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return jobfile.read(path, CronCalendar()).jobs

    return read


@pytest.fixture
def refusal(read):
    def refusal(content):
        with pytest.raises(Invalid) as caught:
            read(content)
        return str(caught.value)

    return refusal


def test_every_key(read, tmp_path):
    assert read(FULL) == [
        Definition(
            "daily-report",
            Command(
                "./fetch.sh\n./report.sh --pdf",
                str(tmp_path / "reports"),
                {"REGION": Secret("eu"), "API_KEY": FromEnv("REPORT_KEY")},
            ),
            Rules(
                group="财务",
                description="Yesterday's café sales",
                params=(
                    Param(
                        "day", ParamType.STRING, False, "mon", ("mon", "tue"), "[a-z]+", "Which day"
                    ),
                    Param("share", ParamType.NUMBER, default=0.5),
                ),
                schedule="0 9 * * 1-5",
                timezone="Asia/Shanghai",
                misfire=Misfire.RUN_ONCE,
                timeout=timedelta(minutes=10),
                overlap=Overlap.QUEUE,
                retries=2,
                backoff=timedelta(seconds=5),
                share_output=True,
                idempotency_ttl=timedelta(days=7),
                lease=timedelta(minutes=1),
            ),
            (
                Webhook(
                    Secret("https://hooks.example/x"), "HOOK_SECRET", frozenset({Ending.FAILURE})
                ),
            ),
        )
    ]


def test_every_kind_of_target(read, tmp_path):
    jobs = read("""
        [jobs]
        a = { command = ["sleep", 5], device = false }
        b = { http = { url = "https://x.example", method = " put", headers = { X-Try = 1 } } }
        c = { python = "shop.tasks:Reports.daily", cwd = "../src" }
        d = { device = true }
    """)
    assert jobs == [
        Definition("a", Command(("sleep", "5"), str(tmp_path))),
        Definition("b", Http(Secret("https://x.example"), "PUT", {"X-Try": Secret("1")})),
        Definition("c", Python("shop.tasks:Reports.daily", str(tmp_path.parent / "src"))),
        Definition("d", OnDevice()),
    ]


def test_folders_are_relative_to_the_file_not_to_the_caller(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", "/home/ada")
    path = tmp_path / "jobs.toml"
    path.write_text(JOB + '[jobs.b]\ncommand = "true"\ncwd = "~/bin"')
    jobs = jobfile.read(path, CronCalendar()).jobs
    assert [job.target.cwd for job in jobs] == [str(tmp_path), "/home/ada/bin"]


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        ("[jobs.daily-report]\n", "\ufeff[jobs.daily-report]\n"),
        ("\n", "\r\n"),
        ('"run-once"', '" Run_Once "'),
        ('"run-once"', '"run once"'),
        ('"queue"', '"QUEUE"'),
        ('"number"', '"Number "'),
        ('["failure"]', '"Failure"'),
        ('"10m"', '" 10 M"'),
        ("Asia/Shanghai", " asia/SHANGHAI "),
        ("0 9 * * 1-5", " 0  9\t* * 1-5 "),
        ("share_output", "Share-Output"),
        ("[jobs.", "[Jobs."),
        ("retries = 2", 'retries = "2"'),
        ("= true", '= "True"'),
        ('"财务"', '" 财务 "'),
    ],
)
def test_a_file_as_people_save_it(read, clean, typed):
    assert clean in FULL
    assert read(FULL.replace(clean, typed)) == read(FULL)


def test_timeout_can_be_lifted(read):
    assert read(JOB + 'timeout = " None"')[0].rules.timeout is None


def test_numbers_and_booleans_in_env_are_their_text(read):
    (job,) = read(JOB + 'env = { N = 3, PYTHON = 3.10, DEBUG = true, PAD = " x " }')
    assert [item.value for item in job.target.env.values()] == ["3", "3.10", "true", " x "]


@pytest.mark.parametrize(
    ("at", "utc"),
    [
        ("2027-01-01T09:00:30", (2027, 1, 1, 14, 0, 30)),
        ('" 2027-01-01 09:00 "', (2027, 1, 1, 14, 0)),
        ("2027-01-01T09:00:00+08:00", (2027, 1, 1, 1, 0)),
        ('"2027-01-01t09:00:00z"', (2027, 1, 1, 9, 0)),
        ("2028-02-29T23:30:00", (2028, 3, 1, 4, 30)),
        ("2001-01-01T09:00:00", (2001, 1, 1, 14, 0)),
        pytest.param("2027-03-14T02:30:00", (2027, 3, 14, 7, 0), id="end of the gap"),
        pytest.param("2027-11-07T01:30:00", (2027, 11, 7, 5, 30), id="first pass"),
    ],
)
def test_at_is_read_in_the_zone_and_kept_in_utc(read, at, utc):
    (job,) = read(f'[defaults]\ntimezone = "America/New_York"\n{JOB}at = {at}')
    assert job.rules.at == datetime(*utc, tzinfo=UTC)
    assert job.rules.at.tzinfo is UTC


def test_defaults(read, tmp_path):
    plain, own, http = read("""
        [defaults]
        command = "make"
        cwd = "src"
        env = { A = "1", B = "2" }
        schedule = "@daily"
        retries = 3
        params.region = { default = "eu" }

        [jobs.plain]

        [jobs.own]
        command = "true"
        env = { B = "own", C = "3" }
        retries = 0
        params.day = {}

        [jobs.http]
        http.url = "https://x.example"
        at = 2027-01-01T09:00:00
    """)
    cwd = str(tmp_path / "src")
    rules = Rules(schedule="@daily", retries=3, params=(Param("region", default="eu"),))
    assert plain.target == Command("make", cwd, {"A": Secret("1"), "B": Secret("2")})
    assert plain.rules == rules
    assert own.target == Command(
        "true", cwd, {"A": Secret("1"), "B": Secret("own"), "C": Secret("3")}
    )
    assert own.rules == replace(rules, retries=0, params=(*rules.params, Param("day")))
    assert http.target == Http(Secret("https://x.example"))
    assert http.rules == replace(rules, schedule=None, at=datetime(2027, 1, 1, 9, tzinfo=UTC))


def test_a_wrong_default_is_reported_once(refusal):
    message = refusal(
        '[defaults]\nlease = "x"\n' + JOB + '[jobs.b]\ndevice = true\ntimeout = "none"'
    )
    assert message.startswith("jobs.toml, key 'defaults.lease': 'x' is not a duration")
    assert "\n" not in message


@pytest.mark.parametrize(
    ("line", "key", "says"),
    [
        ('shedule = "@daily"', "shedule", "did you mean 'schedule'?"),
        ('cron = "@daily"', "cron", "did you mean 'schedule'?"),
        ("approval = true", "approval", "a table, with keys such as 'by', 'expires'."),
        ('params.day = "today"', "params.day", "'default'"),
        ('service = "x"', "service", "no such key"),
        ('"a\\nb" = 1', "a\\nb", "no such key"),
        ('Command = "ls"', "Command", "twice"),
        ('timezone = "Asia/Shangai"', "timezone", "did you mean 'Asia/Shanghai'?"),
        ('overlap = "qeue"', "overlap", "did you mean 'queue'?"),
        ('timeout = "10 minutes"', "timeout", "did you mean '10m'?"),
        ('timeout = "non"', "timeout", "did you mean 'none'?"),
        ("timeout = 30", "timeout", "did you mean '30s'?"),
        ("timeout = 00:10:00", "timeout", "like 30s"),
        ("timeout = false", "timeout", "like 30s"),
        ('schedule = "61 * * * *"', "schedule", "'61'"),
        ("at = 2027-01-01", "at", "date with a time"),
        ('at = "2027-01-01"', "at", "date with a time"),
        ('at = "2027-01-01+08:00"', "at", "date with a time"),
        ('at = "01/02/2027 09:00"', "at", "date with a time"),
        ("at = 0001-01-01T00:00:00+08:00", "at", "year"),
        ("at = 1927-01-01T09:00:00", "at", "year"),
        ("retries = true", "retries", "whole number"),
        ("retries = -1", "retries", "from 0 to 100"),
        ('share_output = "maybe"', "share_output", "true or false"),
        ('group = ""', "group", "printable"),
        ('env = ["A=1"]', "env", "table"),
        ('env = { A = "1", "B C" = "2" }', "env.2", "variable's name"),
        ("env.A = [1]", "env.A", "text"),
        ('env.A = { from_evn = "B" }', "env.A.from_evn", "did you mean 'from_env'?"),
        ('notify = [{ url = "https://x.example" }]', "notify.1.secret_env", "required"),
        ('notify = { url = "http://x", secret_env = "S", on = [] }', "notify.on", "at least one"),
        ('params.n.type = "int"', "params.n.type", "did you mean 'integer'?"),
        ("params.n.default = 5", "params.n", "of type string"),
        ("params.n.default = 2027-01-01", "params.n.default", "in quotes"),
        ("params.n.choices = []", "params.n.choices", "at least one"),
        ('params.n.pattern = "("', "params.n", "regular expression"),
    ],
)
def test_a_mistake_is_one_sentence_that_names_its_key(refusal, line, key, says):
    message = refusal(JOB + line)
    assert message.startswith(f"jobs.toml, job 'a', key '{key}': ")
    assert says in message
    assert "\n" not in message


@pytest.mark.parametrize(
    ("body", "says"),
    [
        ("", "exactly one of"),
        ("device = false", "exactly one of"),
        ('command = "ls"\ndevice = true', "has command and device"),
        ('comand = "ls"', "did you mean 'command'?"),
        ('cmd = "ls"', "did you mean 'command'?"),
        ("command = []", "empty"),
        ('command = " "', "empty"),
        ('command = ["", "x"]', "empty"),
        ("command = true", "list of a program"),
        ('python = "shop.tasks.report"', "module:function"),
        ('python = "shop/tasks.py:report"', "module:function"),
        ('device = true\nenv.A = "1"', "only for a command or python job"),
        ('device = true\ncwd = "."', "only for a command or python job"),
        ('device = true\ntimeout = "none"', "needs a 'lease'"),
        ('http = { method = "GET" }', "'http.url': The key is required"),
        ('http = { url = "http://x", method = "PSOT" }', "did you mean 'POST'?"),
        ('http = { url = "http://x", headers = { A = "1", a = "2" } }', "letter case"),
        ('device = true\nschedule = "@daily"\nat = 2027-01-01T09:00:00', "not both"),
        ('device = true\nschedule = "@daily"\nparams.n.required = true', "required parameter"),
    ],
)
def test_a_job_that_cannot_run(refusal, body, says):
    message = refusal(f"[jobs.a]\n{body}")
    assert message.startswith("jobs.toml, job 'a'")
    assert says in message
    assert "\n" not in message


def test_all_mistakes_are_listed(refusal):
    message = refusal("""
        version = 1
        [jobs.1st]
        retries = 101
        [jobs.fine]
        command = "true"
        [jobs.b]
        http = { url = "x", method = "x" }
    """)
    assert [line.partition(":")[0] for line in message.splitlines()] == [
        "jobs.toml, key 'version'",
        "jobs.toml, job '1st', key 'retries'",
        "jobs.toml, job '1st'",
        "jobs.toml, job '1st'",
        "jobs.toml, job 'b', key 'http.url'",
        "jobs.toml, job 'b', key 'http.method'",
    ]


def test_the_list_of_mistakes_is_capped(refusal):
    lines = refusal("".join(f"[jobs.j{n}]\n" for n in range(25))).splitlines()
    assert len(lines) == 21
    assert lines[-1] == "And 5 more."


@pytest.mark.parametrize(
    "body",
    [
        'command = "run hunter2\\u0000"',
        'command = ["run", ["hunter2"]]',
        'command = "run hunter2',
        "command = hunter2",
        'command = "ls"\nenv.A = "hunter2\\u0000"',
        'command = "ls"\nenv."TOKEN=hunter2" = ""',
        'command = "ls"\nenv.A.from_env = "hunter2!"',
        'http = "https://x.example/hunter2"',
        'http.url = "ftp://x.example/hunter2"',
        'http.url = "https://x.example:hunter2/"',
        'http = { url = "http://x", headers.A = "hunter2\\r\\nB: c" }',
        'http = { url = "http://x", headers."Authorization: hunter2" = "" }',
        'device = true\nnotify = ["https://x.example/hunter2"]',
        'device = true\nnotify = [{ url = "http://x", secret_env = "hunter2=" }]',
        'device = true\nnotify = [{ url = "http://x", secret_env = "whsec_hunter2" }]',
    ],
)
def test_no_refusal_repeats_a_secret(read, body):
    with pytest.raises(Invalid) as caught:
        read(f"[jobs.a]\n{body}")
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ("", "write an empty [jobs]"),
        ("# [jobs.a]\n[defaults]\nretries = 1", "write an empty [jobs]"),
        ('[job.a]\ncommand = "ls"', "did you mean 'jobs'?"),
        ('[[jobs]]\nname = "a"', "key 'jobs': The value must be a table"),
        ('[jobs]\na = "ls"', "job 'a': The value must be a table"),
        ("defaults = 1\n[jobs]", "key 'defaults': The value must be a table"),
        (JOB + JOB, "line 3"),
        (JOB + "retries =\u00a01", "column 10); the character there is a no-break space."),
        (JOB + "group = “a”", "left double quotation mark"),
        pytest.param("a = " + "[" * 5000, "not valid TOML", id="deep"),
        (JOB.encode("utf-16"), "save it as UTF-8"),
        (f"{JOB}# café".encode("cp1252"), "not UTF-8 text (at line 3)"),
    ],
)
def test_a_file_that_is_not_a_job_file(refusal, content, says):
    message = refusal(content)
    assert message.startswith("jobs.toml")
    assert says in message
    assert "\n" not in message


def test_no_jobs_on_purpose(read):
    assert read("[jobs]") == []


@pytest.mark.parametrize(("name", "says"), [("gone.toml", "No such file"), (".", "directory")])
def test_a_path_that_cannot_be_read(tmp_path, name, says):
    with pytest.raises(Invalid, match=says):
        jobfile.read(tmp_path / name, CronCalendar())


def test_the_size_limit(refusal):
    assert "limit of 16 MiB" in refusal(b"[jobs]".ljust(16 * 2**20 + 1))
