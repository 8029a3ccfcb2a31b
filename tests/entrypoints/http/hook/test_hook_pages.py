"""Hooks at the admin door and in the console."""

import pytest

from oncegate.entrypoints.http.console import jobs
from tests.support.logins import PASSWORD, new_admin, sign_in
from tests.support.pages import Page
from tests.support.senders import Sender
from tests.support.waiting import eventually

API = "/api/v1/admin/hooks"


@pytest.fixture
def shop(gate, apply, http, clock):
    apply('[jobs.deploy]\ncommand = "true"\non = { hook = "shop", when = { event = "push" } }')
    shop = Sender(http, gate.hooks.create("shop", provider="github"), clock)
    shop.post({"n": 1})
    shop.post({"n": 2}, event="<b>star</b>")
    return shop


def test_an_admin_lists_reads_and_revokes_but_sees_no_secret(gate, http, shop):
    csrf, hook_id = new_admin(gate, http), shop.hook.id
    listed = http.get(API)
    [hook] = listed.json()["data"]["records"]
    assert (hook["jobs"], shop.hook.secret in listed.text) == (["deploy"], False)
    log = http.get(f"{API}/{hook_id}/deliveries").json()["data"]["records"]
    assert [each["outcome"] for each in log] == ["unmatched", "started"]
    revoked = http.post(f"{API}/{hook_id}/revoke", headers={"X-CSRF-Token": csrf})
    assert (revoked.json()["data"]["status"], shop.post({}).status_code) == ("REVOKED", 401)
    assert gate.audit.list()[0].actor == "admin:ada"
    assert http.get(f"{API}/%00/deliveries").status_code == 404


def test_the_console_says_why_nothing_started_and_revokes(gate, http, shop):
    csrf, page = new_admin(gate, http), f"/tasks/hooks/{shop.hook.id}"
    assert page in http.get("/tasks/hooks").text
    html = http.get(page).text
    assert "The value at &#39;event&#39; does not match." in html
    assert "&lt;b&gt;star" in html
    assert f"/tasks/executions/{gate.executions.list()[0].id}" in html
    assert "的值不匹配" in http.get(page, headers={"Accept-Language": "zh-CN"}).text
    assert http.post(f"{page}/revoke", data={"csrf_token": csrf}).status_code == 303
    assert shop.post({}).status_code == 401


def test_a_jobs_page_shows_its_subscriptions_as_text(gate, apply, http):
    apply("""
        [jobs.deploy]
        command = "true"
        params.ref = {}
        [[jobs.deploy.on]]
        hook = "shop"
        when = { event = "<b>push</b>", "body.ref" = ["main", { glob = "v*" }] }
        params = { ref = { from = "body.ref" } }
        [[jobs.deploy.on]]
        hook = "other"
    """)
    new_admin(gate, http)
    text = Page(http.get("/tasks/jobs/deploy")).text()
    assert 'event = "<b>push</b>"' in text
    assert 'body.ref = ["main", {"glob": "v*"}]' in text
    assert 'ref = {"from": "body.ref"}' in text
    assert "other Event Every event" in text


def test_a_jobs_page_says_who_can_start_it_when_asked(gate, http, shop, monkeypatch):
    gate.tokens.create("pipeline", scopes=["jobs:trigger"], jobs=["deploy"])
    new_admin(gate, http)
    page = Page(http.get("/tasks/jobs/deploy"))
    assert "/tasks/jobs/deploy?access=1#access" in page.addresses
    assert "pipeline" not in page.text()
    text = Page(http.get("/tasks/jobs/deploy?access=1")).text()
    assert "Token pipeline job deploy Person ada" in text
    assert "Hook shop subscription to github events" in text
    monkeypatch.setattr(jobs, "OFFERED", 1)
    text = Page(http.get("/tasks/jobs/deploy?access=1")).text()
    assert "Token pipeline job deploy 2 more" in text


@pytest.mark.parametrize("role", ["admin", "operator", "viewer"])
def test_only_those_who_may_review_access_learn_who_can_start_a_job(gate, http, shop, role):
    gate.tokens.create("pipeline", scopes=["jobs:trigger"], jobs=["deploy"])
    gate.users.create("ada", role=role, password=PASSWORD, all_jobs=role != "admin")
    sign_in(http)
    html = http.get("/tasks/jobs/deploy?access=1").text
    assert "Hook subscriptions" in html
    assert "Who can start it" not in html
    assert "pipeline" not in html


def test_a_delivery_whose_only_execution_was_skipped_says_so(gate, http, shop, apply):
    apply('[jobs.deploy]\ncommand = "true"\noverlap = "skip"\non = { hook = "shop" }')
    new_admin(gate, http)
    assert shop.outcome({"n": 3}) == "skipped"
    skipped = gate.executions.list()[0]
    rows = Page(http.get(f"/tasks/hooks/{shop.hook.id}?outcome=skipped")).text(tag="tbody")
    assert rows.endswith(f"Skipped deploy {skipped.id[-8:]} {skipped.reason}")
    assert "Started a job" not in rows


def test_a_hooks_page_is_live_and_says_what_was_expected_and_when_a_proof_was_wrong(
    gate, http, shop, clock
):
    new_admin(gate, http)
    path = f"/tasks/hooks/{shop.hook.id}"
    assert http.post(shop.hook.path, json={}).status_code == 401
    eventually(lambda: gate.hooks.list()[0].wrong_proofs)
    page = Page(http.get(path))
    assert f"Latest: {clock():%Y-%m-%d %H:%M:%S} UTC" in page.text(id="facts")
    assert 'does not match. Expected: "push".' in page.text(id="list")
    assert page.one(id="list")["data-poll"] == path


def test_a_jobs_page_shows_that_its_hook_is_revoked(gate, http, shop):
    new_admin(gate, http)
    assert "Revoked" not in Page(http.get("/tasks/jobs/deploy")).text()
    gate.hooks.revoke("shop")
    assert "shop Revoked" in Page(http.get("/tasks/jobs/deploy")).text()
