"""The places that list a job's keys agree, and a real validator accepts what the readers do."""

import json
import tomllib
from pathlib import Path

import jsonschema_rs
import pytest
from msgspec.structs import fields

from oncegate.adapters.calendar import CronCalendar
from oncegate.adapters.jobfile import files, params
from oncegate.adapters.jobfile.schema import schema
from oncegate.domain.errors import Invalid
from oncegate.domain.jobs.rules import RuleOptions, Rules
from oncegate.entrypoints.views import JobDetail
from tests.support.docs import PAGES, blocks

SCHEMA = schema()
JOB = '[jobs.a]\ncommand = "true"\n'
DOCUMENTED = {
    f"{page} {number}": block.text
    for page in PAGES
    for number, block in enumerate(blocks(page))
    if block.language == "toml" and "[jobs." in block.text
}


def complaints(text):
    document = json.loads(json.dumps(tomllib.loads(text), default=str))
    return [error.message for error in jsonschema_rs.validator_for(SCHEMA).iter_errors(document)]


def test_rules_readers_options_view_schema_and_manual_list_the_same_keys():
    keys = {field.name for field in fields(Rules)}
    read = files.readers(Path(), CronCalendar()).keys()
    assert keys <= read
    assert keys - {"params"} == RuleOptions.__annotations__.keys()
    assert keys - {"group"} <= JobDetail.model_fields.keys()
    assert read == SCHEMA["$defs"]["Job"]["properties"].keys()
    assert params.READERS.keys() == SCHEMA["$defs"]["Param"]["properties"].keys()
    manual = PAGES["jobs.md"].read_text("utf-8")
    assert [key for key in (*read, *params.READERS) if f"`{key}`" not in manual] == []


def test_the_schema_is_a_schema():
    jsonschema_rs.meta.validate(SCHEMA)


@pytest.mark.parametrize("name", DOCUMENTED)
def test_the_manuals_job_files_are_valid(name):
    assert complaints(DOCUMENTED[name]) == []


@pytest.mark.parametrize(
    "text",
    [
        "[jobs]",
        JOB + 'schedule = ["@reboot", "0 9 * * *"]\ntimeout = "none"\noutput_limit = "16MiB"',
        JOB + 'at = 2027-01-01T09:00:00\nbackoff = "1h30m"\nshell = "/bin/bash"\nuser = "ada"',
        JOB + 'env = { A = 1, B.from_env = "B", C.secret_env = "C", D.secret_file = "d" }',
        JOB + 'params.n = { type = "integer", default = 1, choices = [1, 2] }',
        JOB + 'notify = { url = "https://x.example", secret_env = "S", on = "failure" }',
        JOB + 'notify = [{ to.secret_file = "url", on = ["missed"], output = true }]',
        '[jobs.a]\nhttp = { url = "https://x.example", body = "{}", headers.A = "b" }',
        '[defaults]\ncommand = ["sleep", 1]\n[jobs.a]\n[jobs.b]\npython = "a:b"',
    ],
)
def test_a_good_file_passes_both(text, tmp_path):
    (path := tmp_path / "jobs.toml").write_text(text)
    files.read(path, CronCalendar())
    assert complaints(text) == []


@pytest.mark.parametrize(
    "text",
    [
        "",
        "version = 1\n[jobs]",
        "[defaults]\nlease = 5\n[jobs]",
        "[jobs.a]\ncommand = []",
        '[jobs.a]\nhttp.method = "GET"',
        JOB + 'timout = "1m"',
        JOB + 'timeout = "no"',
        JOB + "retries = 101",
        JOB + 'overlap = "never"',
        JOB + "schedule = 5",
        JOB + 'output_limit = "16M"',
        JOB + 'env.A.from_evn = "B"',
        JOB + 'params.n.type = "int"',
        JOB + 'params.n.name = "n"',
        JOB + 'notify = [{ url = "https://x.example" }]',
        JOB + 'notify = [{ to = "slack://a/b/c", url = "https://x.example" }]',
        JOB + 'kind = "command"',
    ],
)
def test_a_bad_file_fails_both(text, tmp_path):
    (path := tmp_path / "jobs.toml").write_text(text)
    with pytest.raises(Invalid):
        files.read(path, CronCalendar())
    assert complaints(text)
