import pytest
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Mount, Route
from starlette.testclient import TestClient

from tests.support.logins import PASSWORD, new_admin, sign_in
from tests.support.pages import Page

API = "/api/v1/admin"
DEPLOY = """
    [jobs.deploy]
    command = ["ship", "--now"]
    env = { API_KEY = "stored-value" }
    params.version = { type = "string" }
    approval = { by = ["ada", "team:sre"], expires = "4h" }
"""


@pytest.fixture
def asked(gate, http, apply):
    """The id of an execution that ada's token asked for. She is still signed in."""
    apply(DEPLOY)
    gate.users.create("sam", role="operator", password=PASSWORD, jobs="deploy", teams="sre")
    http.headers["X-CSRF-Token"] = new_admin(gate, http)
    terms = {"name": "ci", "scopes": ["jobs:trigger"], "jobs": ["deploy"]}
    token = http.post(f"{API}/tokens", json=terms).json()["data"]["token"]
    started = http.post(
        "/openapi/v1/jobs/deploy/executions",
        headers={"Authorization": f"Bearer {token}", "Idempotency-Key": "order-0001"},
        json={"params": {"version": "<b>v2</b>"}},
    ).json()["data"]
    assert (started["status"], started["waitingFor"]) == ("ACCEPTED", "approval")
    return started["id"]


def test_a_second_person_approves_through_the_api(http, asked):
    approve = f"{API}/executions/{asked}/approve"
    assert (
        http.post(approve).status_code,
        http.get(f"{API}/approvals").json()["data"]["total"],
    ) == (403, 0)
    http.headers["X-CSRF-Token"] = sign_in(http, "sam")
    listed = http.get(f"{API}/approvals")
    [request] = listed.json()["data"]["records"]
    assert (request["askers"], request["target"]["command"]) == (["ada"], ["ship", "--now"])
    assert "stored-value" not in listed.text
    approved = http.post(approve, json={"comment": "Go."}).json()["data"]
    assert (approved["waitingFor"], approved["history"][-1]["reason"]) == ("worker", "Go.")
    assert http.post(f"{API}/executions/{asked}/deny").status_code == 409


def test_the_page_shows_the_pinned_request_and_keeps_a_refused_comment(gate, http, apply, asked):
    path, csrf = f"/tasks/executions/{asked}", http.headers["X-CSRF-Token"]
    assert "Someone else must approve" in Page(http.get(path)).text(id="approval")
    assert http.post(f"{path}/approve", data={"csrf_token": csrf}).status_code == 403
    apply(DEPLOY.replace("ship", "sink"))
    form = {"csrf_token": sign_in(http, "sam")}
    assert path in Page(http.get("/tasks/approvals")).addresses
    shown = Page(http.get(path)).text(id="approval")
    for wanted in "ada service:ci", "ship --now", "<b>v2</b>", "has been edited":
        assert wanted in shown
    assert [each for each in ("sink", "stored-value") if each in shown] == []
    refused = Page(http.post(f"{path}/deny", data=form | {"comment": "x" * 501}))
    assert (refused.status, refused.text(tag="textarea")) == (400, "x" * 501)
    assert http.post(f"{path}/deny", data=form | {"comment": "No."}).status_code == 303
    assert gate.executions.show(asked).reason == "Denied by admin:sam: No."
    assert "已被 sam 驳回：No." in http.get(path, headers={"Accept-Language": "zh-CN"}).text


def test_an_admin_sees_who_can_start_a_job(gate, http, asked):
    starters = http.get(f"{API}/jobs/deploy/access").json()["data"]["starters"]
    assert [each["name"] for each in starters] == ["ci", "ada", "sam"]
    assert [each.model_dump() for each in gate.access.who("deploy")] == starters


@pytest.mark.parametrize("role", ["viewer", "operator"])
def test_a_hosts_admin_guard_admits_only_admins(gate, role):
    @gate.require_admin
    async def secret(request):
        return PlainTextResponse("in")

    host = Starlette(routes=[Route("/it", secret), Mount("/gate", gate.app)])
    with TestClient(host, client=("127.0.0.1", 50000)) as client:
        new_admin(gate, client, can=(), root="/gate")
        assert client.get("/it").status_code == 200
        gate.users.update("ada", role=role, all_jobs=True)
        assert client.get("/it").status_code == 403


def test_apply_remarks_on_each_approver_who_could_not_approve(gate, tmp_path):
    file = tmp_path / "guarded.toml"
    file.write_text('[jobs.other]\ncommand = "true"')
    gate.jobs.apply(file)
    for name, role, access in [
        ("boss", "admin", {}),
        ("sam", "operator", {"groups": "ops", "teams": "sre"}),
        ("vic", "viewer", {"all_jobs": True}),
        ("olga", "operator", {"jobs": "other"}),
        ("gone", "admin", {}),
    ]:
        gate.users.create(name, role=role, password=PASSWORD, **access)
    gate.users.disable("gone")
    vacant = ["vic", "olga", "gone", "teams:sre", "boss, sam"]
    by = ["Boss", "team:SRE", *vacant]
    file.write_text(f'[jobs.guarded]\ncommand = "true"\ngroup = "ops"\napproval.by = {by}')
    [change] = gate.jobs.apply(file)
    assert sorted(remark.split("'")[1] for remark in change.remarks) == sorted(vacant)
    assert [user.name for user in gate.users.list() if user.all_jobs] == ["boss", "gone", "vic"]
