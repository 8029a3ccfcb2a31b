"""Hooks at the admin door and in the console."""

import pytest

from tests.support.logins import new_admin
from tests.support.senders import Sender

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
