"""The guide's commands, taken from the page and sent."""

import json
import shlex

import pytest
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.testclient import TestClient

from oncegate.domain.access.grants import Scope
from oncegate.entrypoints.http.app import OPERATIONS
from oncegate.entrypoints.http.console.frame import OFFERED
from tests.support.logins import device_headers
from tests.support.pages import Visitor


def words_of(code):
    return shlex.split(code["text"].replace("\\\n", ""))


def after(words, flag):
    return [words[n + 1] for n, word in enumerate(words) if word == flag]


def marked(page):
    """What is highlighted in the commands, which follow the templates of the other jobs."""
    shown = page.elements[page.elements.index(page.one(id="curl-jobs")) :]
    return {each["text"] for each in shown if each["tag"] == "mark"}


def test_it_has_a_working_command_for_every_service_route(gate, http, apply, caplog):
    apply("[jobs.scan]\ndevice = true\nshare_output = true")
    token = gate.tokens.create("ci", scopes=list(Scope), jobs="scan").token
    device = device_headers(gate.devices.issue("phone", jobs="scan"))
    page = Visitor(gate, http).get("/tasks/guide")
    assert marked(page) == {"EXECUTION_ID", "EVIDENCE_ID"}
    values = {"$ONCEGATE_TOKEN": token, "wait=30": "wait=0"}

    def paste(code):
        for blank, value in values.items():
            code = {"text": code["text"].replace(blank, value)}
        words = words_of(code)
        [url], [method] = after(words, "--url"), after(words, "-X") or ["GET"]
        headers = dict(each.split(": ") for each in after(words, "-H"))
        answer = http.request(method, url, headers=headers, content="".join(after(words, "-d")))
        assert answer.is_success, answer.text
        return answer

    values["EXECUTION_ID"] = started = paste(page.one(id="curl-trigger")).json()["data"]["id"]
    http.post("/api/v1/device/claims", headers=device | {"Idempotency-Key": "claim-0001"})
    url = f"/api/v1/device/executions/{started}/evidence"
    sent = http.post(url, headers=device, files={"file": b"receipt"})
    values["EVIDENCE_ID"] = sent.json()["data"]["id"]
    assert paste(page.one(id="curl-mcp")).json()["result"]["tools"]

    caplog.set_level("INFO", "oncegate")
    caplog.clear()
    for code in page.all(tag="code"):
        paste(code)
    reached = {json.loads(line).get("route") for line in caplog.messages if line[0] == "{"}
    assert reached == {f"{e.method} {e.path}" for e in OPERATIONS if e.door.name == "service"}


def test_any_job_can_be_chosen_and_its_made_up_values_are_marked(ada, apply):
    assert not ada.get("/tasks/guide").all(name="job")
    many = "".join(f'[jobs.a{n}]\ncommand = ["true"]\n' for n in range(OFFERED))
    last = """
        [jobs."über"]
        command = ["true"]
        params.who = { type = "string", required = true, choices = ["it's <b>"] }
        params.count = { type = "integer", required = true, min = 3 }
    """
    apply(many + last, "more.toml")
    first = ada.get("/tasks/guide")
    assert first.all(name="job")
    assert "über" not in first.text()

    assert "/tasks/guide?job=%C3%BCber" in ada.get("/tasks/jobs/über").addresses
    page = ada.get("/tasks/guide", job="über")
    words = words_of(page.one(id="curl-trigger"))
    assert after(words, "--url") == ["http://testserver/openapi/v1/jobs/%C3%BCber/executions"]
    assert json.loads(words[-1]) == {"params": {"who": "it's <b>", "count": 3}}
    assert marked(page) == {'"it\'"\'"\'s <b>"', "3", "EXECUTION_ID", "EVIDENCE_ID"}
    assert "did you mean 'report'?" in ada.get("/tasks/guide", job="reprot").text(role="alert")


@pytest.mark.parametrize(
    ("gate_settings", "address"),
    [
        ({}, "http://testserver/gate"),
        ({"public_url": "http://example.com"}, "http://example.com/gate"),
        ({"public_url": "http://example.com/gate/"}, "http://example.com/gate"),
    ],
)
def test_mounted_it_keeps_the_prefix(gate, address):
    hook = gate.hooks.create("shop", provider="github")
    host = Starlette(routes=[Mount("/gate", gate.app)])
    with TestClient(host, client=("127.0.0.1", 50000), follow_redirects=False) as client:
        ada = Visitor(gate, client, root="/gate")
        page = ada.get("/tasks/guide")
        assert words_of(page.one(id="curl-metrics"))[3] == f"{address}/metrics"
        assert "JOB" in marked(page)
        assert f"/gate{hook.path}" in ada.get(f"/tasks/hooks/{hook.id}").text()
        assert client.get("/gate/openapi.json").json()["servers"][0]["url"].endswith("/gate")
