"""A client that openapi-python-client generates from the document, against a real gate."""

import os
import subprocess

import pytest

from tests.support.docs import ROOT
from tests.support.wire import listening

GENERATOR = ROOT / "build/generator/bin"
CALLER = """
import os
from gate_client import AuthenticatedClient
from gate_client.api.service import trigger
from gate_client.models import Refusal, TriggerBody

client = AuthenticatedClient(os.environ["URL"], os.environ["TOKEN"])
for commit in "a", "a", "b":
    body = TriggerBody.from_dict({"params": {"commit": commit}})
    answer = trigger.sync("deploy", client=client, body=body, idempotency_key="release-1")
    print(answer.code, answer.message if isinstance(answer, Refusal) else answer.data.id)
"""


@pytest.mark.skipif(not GENERATOR.exists(), reason="'make test' installs the generator")
def test_it_triggers_a_job_and_reads_a_refusal(gate, apply, tmp_path):
    apply('[jobs.deploy]\ncommand = "true"\nparams.commit = { type = "string" }')
    token = gate.tokens.create("ci", scopes="jobs:trigger", jobs="deploy").token
    (tmp_path / "config.yml").write_text("post_hooks: []")
    options = "--meta none --output-path gate_client --config config.yml --fail-on-warning"
    with listening(gate.app) as url:
        place = {"cwd": tmp_path, "env": {"PATH": os.defpath, "URL": url, "TOKEN": token}}
        generate = [GENERATOR / "openapi-python-client", "generate", *options.split()]
        subprocess.check_call([*generate, "--url", f"{url}/openapi.json"], **place)
        printed = subprocess.check_output([GENERATOR / "python", "-c", CALLER], text=True, **place)
    [run] = gate.executions.list()
    assert printed.splitlines() == [f"202 {run.id}", f"200 {run.id}", "422 idempotency_key_reused"]
