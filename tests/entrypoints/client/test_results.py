"""What a caller learns of a job beforehand, while it runs and afterwards."""

import subprocess
from types import SimpleNamespace

import pytest

from oncegate import Client
from oncegate.domain import errors
from oncegate.domain.runs.evidence import MAX_SIZE
from oncegate.entrypoints.cli import main
from tests.support import processes
from tests.support.hosts import bearer
from tests.support.logins import device_headers
from tests.support.wire import listening
from tests.support.working import UNTIL_GO, working

JOBS = f"""
    [jobs.build]
    command = "echo first; {UNTIL_GO}; echo second; exit 1"
    share_output = true
    params.tag = {{ type = "string", default = "hidden", pattern = "hidden", description = "Hi." }}

    [jobs.quiet]
    command = "echo private"

    [jobs.loud]
    command = "head -c 3000000 /dev/zero | tr -c x '\\\\001'"
    output_limit = "3MiB"
    share_output = true

    [jobs.photo]
    device = true
"""


@pytest.fixture
def url(gate, apply):
    apply(JOBS)
    with listening(gate.app) as url:
        yield url


@pytest.fixture
def issue(gate, url):
    def issue(*scopes, jobs=("build", "quiet", "photo")):
        return gate.tokens.create("ci", scopes=scopes, jobs=jobs)

    return issue


@pytest.fixture
def attached(gate, http, url):
    def attached(content):
        device = device_headers(gate.devices.issue("phone", jobs="photo"))
        execution = gate.trigger("photo")
        http.post("/api/v1/device/claims", headers=device | {"Idempotency-Key": "claim-0001"})
        path = f"/api/v1/device/executions/{execution.id}/evidence"
        answer = http.post(path, files={"file": ("a.bin", content)}, headers=device)
        return SimpleNamespace(id=answer.json()["data"]["id"], execution_id=execution.id)

    return attached


def test_only_a_token_that_may_start_a_job_sees_its_parameters(url, issue, http):
    starter, reader = issue("jobs:read", "jobs:trigger"), issue("jobs:read")
    with Client(url, starter.token) as client:
        assert [[param.name for param in job.params] for job in client.jobs()] == [["tag"], [], []]
    shown = http.get("/openapi/v1/jobs/build", headers=bearer(starter))
    assert shown.json()["data"]["params"][0]["description"] == "Hi."
    assert "hidden" not in shown.text
    for path in "/openapi/v1/jobs", "/openapi/v1/jobs/build":
        assert "params" not in http.get(path, headers=bearer(reader)).text


def test_output_that_json_makes_six_times_as_long_arrives_whole(gate, url, issue):
    with working(gate), Client(url, issue("jobs:trigger", jobs="loud").token) as client:
        assert client.wait(client.trigger("loud").id).output.count("\x01") == 3_000_000


def test_call_prints_output_before_the_job_ends_and_only_once(gate, url, issue, tmp_path):
    words = [*processes.PROGRAM, "call", "build", "--url", url, "--follow"]
    env = processes.environment({"ONCEGATE_TOKEN": issue("jobs:trigger").token})
    with working(gate), subprocess.Popen(words, env=env, stdout=subprocess.PIPE) as call:
        try:
            assert call.stdout.readline() == b"first\n"
        finally:
            (tmp_path / "go").touch()
        assert (call.stdout.read(), call.wait(60)) == (b"second\n", 3)


def test_following_what_is_not_shared_still_waits(gate, url, issue, monkeypatch, capsys):
    monkeypatch.setenv("ONCEGATE_TOKEN", issue("jobs:trigger").token)
    with working(gate):
        assert main(["call", "quiet", "--url", url, "--follow"]) == 0
    out, err = capsys.readouterr()
    assert (out, "not shared" in err, "SUCCESS" in err) == ("", True, True)


def test_the_largest_file_is_listed_and_fetched(url, issue, attached):
    file = attached(content := bytes(MAX_SIZE))
    with Client(url, issue("evidence:read").token) as client:
        [listed] = client.evidence(file.execution_id)
        assert (listed.id, listed.file_name, listed.size) == (file.id, "a.bin", MAX_SIZE)
        assert client.download(file.id) == content


def test_files_need_the_scope_and_the_grant(url, issue, attached):
    file = attached(b"proof")
    for token, listing, fetching in (
        (issue("executions:read"), errors.InsufficientScope, errors.InsufficientScope),
        (issue("evidence:read", jobs="build"), errors.ExecutionAccessDenied, errors.NotFound),
    ):
        with Client(url, token.token) as client:
            with pytest.raises(listing):
                client.evidence(file.execution_id)
            with pytest.raises(fetching):
                client.download(file.id)
