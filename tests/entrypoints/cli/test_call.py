"""`oncegate call` against a real server."""

import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from oncegate import Gate
from oncegate.domain.durations import duration
from oncegate.entrypoints.cli import main
from tests.support import processes
from tests.support.docs import ROOT, block
from tests.support.receiver import DROP, Receiver, StoredResponse
from tests.support.wire import LossyProxy, closed_port
from tests.support.working import UNTIL_GO

MORE_JOBS = f"""
[jobs.broken]
command = "echo private; exit 7"

[jobs.noisy]
command = "{UNTIL_GO}; printf 'a\\\\033[2Jb'"
timeout = "30s"
share_output = true

[jobs.stuck]
device = true
"""


@pytest.fixture(scope="module")
def remote(tmp_path_factory):
    folder = tmp_path_factory.mktemp("remote")
    (folder / "jobs.toml").write_text(block("service-door.md", "jobs.toml") + MORE_JOBS)
    with Gate.create(folder / "home") as gate:
        gate.jobs.apply(folder / "jobs.toml")
        issued = gate.tokens.create("ci", scopes="jobs:trigger", groups="default", trigger_limit=99)
        with processes.serve(folder / "home") as server:
            yield SimpleNamespace(gate=gate, url=server.url, token=issued.token, folder=folder)


@pytest.fixture
def call(remote, monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ONCEGATE_TOKEN", remote.token)

    def call(words, url=remote.url):
        status = main(["call", "--url", url, *words.split()])
        out, err = capsys.readouterr()
        assert remote.token not in out + err
        assert list(tmp_path.iterdir()) == []
        return status, out, err

    return call


def test_parameters_take_the_types_that_the_job_declares(call, remote):
    status, out, _ = call("deploy --param commit=007 --param replicas=3 --json")
    assert status == 0
    assert remote.gate.executions.show(json.loads(out)["id"]).params == {
        "commit": "007",
        "replicas": 3,
    }


def test_waiting_prints_the_shared_output_and_plain_progress(call):
    status, out, err = call("deploy --param commit=3 --wait")
    assert (status, out) == (0, "deployed 3\n")
    assert err.splitlines()[-1].startswith("deploy: SUCCESS after ")
    assert err.replace("\n", "").isprintable()


def test_a_failure_is_3_but_only_for_one_who_waits(call):
    status, out, _ = call("broken --key broken-0001 --wait --json")
    assert (status, json.loads(out)["status"]) == (3, "FAILED")
    assert "private" not in out
    status, out, _ = call("broken --key broken-0001")
    assert status == 0
    assert "FAILED" in out


def test_a_refusal_is_1_and_one_sentence(call):
    refused = call("deploy --param commit=1 --param replicas=many")
    assert refused == (1, "", "The parameter 'replicas' must be of type integer.\n")
    with closed_port() as port:
        status, _, err = call("deploy --retry-for 1s", f"http://127.0.0.1:{port}")
    assert status == 1
    assert "Trying again" in err
    assert err.endswith("Connection refused.\n")


def test_wrong_usage_is_2(call, monkeypatch):
    assert call("deploy --param commit")[0] == 2
    assert call("deploy --retry-for soon")[0] == 2
    monkeypatch.delenv("ONCEGATE_TOKEN")
    status, _, err = call("deploy")
    assert status == 2
    assert "ONCEGATE_TOKEN" in err


def test_an_unanswered_trigger_is_4_with_the_key_that_finds_it(call, remote):
    before = remote.gate.executions.list(job="stuck")
    with LossyProxy(remote.url, losses=1000) as proxy:
        status, _, err = call("stuck --retry-for 1s", proxy.url)
    assert status == 4
    key = err.split()[-1].rstrip(".")
    found = json.loads(call(f"stuck --key {key} --json")[1])
    after = remote.gate.executions.list(job="stuck")
    assert [each.id for each in after] == [found["id"], *(each.id for each in before)]


def test_a_wait_that_breaks_off_is_4(call):
    body = {"code": 202, "message": "ok", "data": json.loads(call("stuck --json")[1])}
    with Receiver(StoredResponse(202, json.dumps(body).encode()), DROP) as server:
        status, out, err = call("stuck --key stuck-0001 --wait --retry-for 1s", server.url)
    assert (status, out) == (4, "")
    assert "key stuck-0001" in err
    assert [each.method for each in server.requests].count("POST") == 1


def test_a_terminal_gets_a_spinner_and_none_of_the_jobs_escapes(remote):
    screen, terminal = pty.openpty()
    command = subprocess.Popen(
        [*processes.PROGRAM, "call", "noisy", "--url", remote.url, "--wait"],
        env=processes.environment({"ONCEGATE_TOKEN": remote.token, "TERM": "xterm"}),
        stdout=terminal,
        stderr=terminal,
    )
    os.close(terminal)
    shown = b""
    with suppress(OSError):  # the other end has closed
        while more := os.read(screen, 4096):
            shown += more
            if b"0:00:0" in shown:  # A job that has already ended needs no spinner.
                (remote.folder / "go").touch()
    os.close(screen)
    assert command.wait(60) == 0, shown
    assert b"0:00:0" in shown
    assert b"noisy: SUCCESS" in shown
    assert rb"a\x1b[2Jb" in shown


def test_the_pipeline_example_deploys_once_however_often_it_is_run(remote, tmp_path):
    workflow = yaml.safe_load((ROOT / "docs/examples/ci.yml").read_text())
    step = workflow["jobs"]["deploy"]["steps"][-1]
    secrets = {"GATE_URL": remote.url, "ONCEGATE_TOKEN": remote.token}
    assert step["env"].keys() == secrets.keys()
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"
    env = {"PATH": path, "GITHUB_SHA": "1e100", "GITHUB_RUN_ID": "42", **secrets}
    for _ in range(2):
        printed = subprocess.check_output(["bash", "-ec", step["run"]], env=env, cwd=tmp_path)
        assert printed == b"deployed 1e100\n"
    commits = [each.params["commit"] for each in remote.gate.executions.list(job="deploy")]
    assert commits.count("1e100") == 1


def test_the_pipeline_example_keeps_keys_for_as_long_as_github_allows_a_re_run(gate, apply):
    apply(block("service-door.md", "jobs.toml"))
    ttl = gate.jobs.show("deploy").idempotency_ttl
    assert duration(ttl) > duration("30d")
    assert f'idempotency_ttl = "{ttl}"' in (ROOT / "docs/examples/ci.yml").read_text()
