import json
import re
import sqlite3
import uuid

import pytest
from starlette.applications import Starlette
from starlette.routing import Route
from starlette.testclient import TestClient

from oncegate.adapters.sql.sqlite.connections import Session
from oncegate.entrypoints.http.app import OPERATIONS
from tests.support.authenticator import post
from tests.support.logins import PASSWORD, device_headers, post_buyer_login, post_login, sign_in
from tests.support.pages import Page

ME = "/api/v1/admin/me"
SESSIONS = f"{ME}/sessions"
BROWSER = {"Sec-Fetch-Site": "same-origin"}
ON_BOTH = pytest.mark.parametrize("database", ["sqlite", "postgres"], indirect=True)
IDLE = pytest.mark.parametrize("gate_settings", [{"session_idle": "30m"}])


@pytest.fixture(autouse=True)
def ada(gate):
    gate.users.create("ada", role="admin", password=PASSWORD, can="tokens:*")


@pytest.fixture
def browser(gate):
    def browser(url="http://testserver", **headers):
        options = {"client": ("127.0.0.1", 1), "follow_redirects": False, "headers": headers}
        return TestClient(gate.app, url, **options)

    return browser


@pytest.fixture
def background_writes(runtime, monkeypatch):
    """The writes that no one waits for. Here they are made at once."""
    made = []

    def write_now(body, *args):
        made.append(body)
        runtime.store.write(body, *args)

    monkeypatch.setattr(runtime.store, "write_later", write_now)
    return made


def listed(client):
    return client.get(SESSIONS).json()["data"]["records"]


@pytest.mark.parametrize("role", ["viewer", "operator"])
def test_every_role_but_buyer_signs_in_and_only_a_buyer_on_a_device(gate, http, role):
    gate.users.create("vic", role=role, password=PASSWORD, all_jobs=True)
    sign_in(http, "vic")
    assert http.get("/tasks/sessions").status_code == 200
    phone = gate.devices.issue("phone", kind="paired")
    assert post_buyer_login(http, phone, "vic").status_code == 401


@ON_BOTH
def test_people_see_and_end_their_own_sessions_only(gate, browser, clock):
    gate.users.create("bob", role="admin", password=PASSWORD)
    laptop, phone, tablet, bob = (browser(**{"User-Agent": f"<{n}>" * 99}) for n in range(4))
    for client, name in (laptop, "ada"), (phone, "ada"), (tablet, "ada"), (bob, "bob"):
        sign_in(client, name)
        clock.advance("1s")
    seen = listed(laptop)
    assert [(each["userAgent"][:3], each["current"]) for each in seen] == [
        ("<2>", False),
        ("<1>", False),
        ("<0>", True),
    ]
    assert (len(seen[0]["userAgent"]), seen[0]["address"]) == (200, "127.0.0.1")
    assert "<2>" in Page(laptop.get("/tasks/sessions")).text()
    for foreign in listed(bob)[0]["id"], "é", "0" * 64:
        assert post(laptop, f"{SESSIONS}/{foreign}/end").status_code == 404

    def statuses():
        return [each.get(ME).status_code for each in (laptop, phone, tablet, bob)]

    post(laptop, f"{SESSIONS}/{seen[0]['id']}/end")
    assert statuses() == [200, 200, 401, 200]
    post(laptop, f"{SESSIONS}/end-others")
    assert statuses() == [200, 401, 401, 200]
    actions = [each.action for each in gate.audit.list()[:2]]
    assert actions == ["user.end_other_sessions", "user.end_session"]


@IDLE
@ON_BOTH
def test_activity_keeps_a_session_and_polling_does_not(browser, clock, background_writes):
    active, polling = browser(), browser(**{"X-Oncegate-Poll": "1"})
    sign_in(active), sign_in(polling)
    seen = []
    for _ in range(3):
        clock.advance("15m")
        seen.append((active.get("/tasks").status_code, polling.get("/tasks").status_code))
    assert seen == [(200, 200), (200, 303), (200, 303)]
    assert [each["current"] for each in listed(active)] == [True]
    clock.advance("30m")
    assert [active.get(ME).status_code for _ in range(2)] == [401, 401]


@IDLE
def test_activity_is_written_once_a_minute(http, clock, background_writes):
    sign_in(http)
    for _ in range(18):
        clock.advance("10s")
        http.get(ME)
    assert len(background_writes) == 3


def test_without_the_setting_an_idle_session_lasts_its_eight_hours(http, clock):
    sign_in(http)
    clock.advance("479m")
    assert http.get(ME).status_code == 200


def test_under_tls_a_program_may_use_either_name_of_a_cookie(browser):
    client = browser("https://gate.example")
    token = sign_in(client)
    session = client.cookies["__Host-oncegate_session"]
    assert client.cookies["oncegate_session"] == session
    for prefix in "", "__Host-":
        cookie = f"{prefix}oncegate_session={session}; {prefix}oncegate_csrf={token}"
        headers = {"Cookie": cookie, "X-CSRF-Token": token}
        assert client.post(f"{SESSIONS}/end-others", headers=headers).status_code == 200
    client.post("/logout", data={"csrf_token": token})
    assert not client.cookies


def test_under_tls_a_browser_is_not_believed_in_a_cookie_that_a_sibling_could_set(browser):
    client = browser("https://gate.example", **BROWSER)
    sign_in(client)
    assert set(client.cookies) == {
        "__Host-oncegate_session",
        "__Host-oncegate_csrf",
        "oncegate_csrf",
    }
    session = client.cookies["__Host-oncegate_session"]
    for cookie, status in [
        (f"oncegate_session={session}", 401),
        (f"\xa0__Host-oncegate_session={session}".encode("latin-1"), 401),
        (f"oncegate_session=planted; __Host-oncegate_session={session}", 200),
    ]:
        assert client.get(ME, headers={"Cookie": cookie}).status_code == status


def test_every_answer_has_the_protective_headers(browser):
    client = browser("https://gate.example")
    paths = [(each.method, re.sub(r"\{.*?\}", "x", each.path)) for each in OPERATIONS]
    for method, path in [*paths, ("GET", "/nowhere"), ("PUT", "/login")]:
        headers = client.request(method, path).headers
        assert headers["strict-transport-security"] == "max-age=31536000", path
        assert headers["x-content-type-options"] == "nosniff"
        assert headers["referrer-policy"] in ("no-referrer", "same-origin")
        for directive in "default-src", "base-uri", "frame-ancestors":
            assert f"{directive} 'none'" in headers["content-security-policy"]


@pytest.mark.parametrize(
    ("gate_settings", "url", "hsts"),
    [
        ({"hsts": "subdomains"}, "https://gate.example", "max-age=31536000; includeSubDomains"),
        ({"public_url": "https://gate.example"}, "http://localhost:8000", "max-age=31536000"),
        ({"hsts": "off"}, "https://gate.example", None),
        ({}, "https://localhost:8443", None),
        ({}, "http://gate.example", None),
    ],
)
def test_hsts_is_sent_only_where_it_is_meant(browser, url, hsts):
    assert browser(url).get("/healthz").headers.get("strict-transport-security") == hsts


def test_the_refusal_of_a_guard_has_hsts_too(gate):
    @gate.require_token("jobs:read")
    async def orders(request):
        raise AssertionError

    host = TestClient(Starlette(routes=[Route("/orders", orders)]), "https://shop.example")
    refused = host.get("/orders")
    assert refused.status_code == 401
    assert refused.headers["strict-transport-security"] == "max-age=31536000"


def test_a_failed_login_is_logged_with_its_address_and_nothing_typed(gate, http, caplog):
    caplog.set_level("INFO", "oncegate")
    phone = gate.devices.issue("phone", kind="paired")
    for fail in lambda: post_login(http, "typed"), lambda: post_buyer_login(http, phone, "typed"):
        fail()
        line = json.loads(caplog.messages[-1])
        assert (line["code"], line["address"]) == ("invalid_credentials", "127.0.0.1")
    assert "typed" not in caplog.text


@pytest.mark.parametrize("gate_settings", [{"session_limit": 3, "device_limit": 3}])
def test_a_flood_limits_its_own_session_or_device_and_never_a_revocation(gate, browser, clock):
    flooding, calm = browser(), browser()
    token = sign_in(flooding)
    sign_in(calm)
    assert [flooding.get(ME).status_code for _ in range(4)] == [200, 200, 200, 429]
    assert calm.get(ME).status_code == 200
    till, other = gate.devices.issue("till"), gate.devices.issue("other")
    asked = [calm.get("/api/v1/device/me", headers=device_headers(d)) for d in [till] * 4 + [other]]
    assert [each.status_code for each in asked] == [200, 200, 200, 429, 200]

    assert post(flooding, f"/api/v1/admin/devices/{till.id}/revoke").status_code == 200
    endings = "/(revoke|cancel|disable|end|end-others|password)$"
    for each in OPERATIONS:
        if each.door.name == "admin" and each.method == "POST" and re.search(endings, each.path):
            path = re.sub(r"\{.*?\}", str(uuid.uuid4()), each.path)
            assert flooding.post(path, headers={"X-CSRF-Token": token}).status_code != 429, path
    clock.advance("1m")
    for path in "/logout", f"{ME}/logout":
        assert [flooding.get(ME).status_code for _ in range(4)] == [200, 200, 200, 429]
        proof = {"data": {"csrf_token": token}, "headers": {"X-CSRF-Token": token}}
        assert flooding.post(path, **proof).status_code < 400
        assert flooding.get(ME).status_code == 401
        token = sign_in(flooding)


def test_a_stale_token_signs_in_and_out_only_from_the_gates_own_origin(http):
    fields = {"username": "ada", "password": PASSWORD, "csrf_token": "stale"}
    for path in "/login", "/logout":
        for headers in {}, *({"Sec-Fetch-Site": s} for s in ("same-site", "cross-site", "none")):
            assert http.post(path, data=fields, headers=headers).status_code == 403
        assert http.post(path, data=fields, headers=BROWSER).status_code == 303
        assert http.get(ME).status_code == (200 if path == "/login" else 401)


@pytest.mark.parametrize(
    ("referrer", "target"),
    [
        (
            "http://testserver/tasks/devices?page=2&done=revoked",
            "/tasks/devices?page=2&done=nothing",
        ),
        ("http://testserver/elsewhere", "/tasks"),
        ("http://testserver//other.invalid/tasks", "/tasks"),
        ("http://[", "/tasks"),
    ],
)
def test_a_form_on_an_ended_session_leads_back_only_into_the_console(http, referrer, target):
    away = http.post("/tasks/password", headers={**BROWSER, "Referer": referrer})
    assert Page(http.get(away.headers["location"])).one(name="next")["value"] == target


def test_a_link_to_logout_asks_first(http):
    assert http.get("/logout").headers["location"] == "/login?next=%2Ftasks"
    sign_in(http)
    assert "You are signed in as ada." in Page(http.get("/logout")).text()
    assert http.get(ME).status_code == 200


def test_an_outage_at_sign_in_says_nothing_of_idempotency_keys(gate, http, monkeypatch):
    def fail(*_, **__):
        raise sqlite3.OperationalError("the disk is on fire")

    phone = gate.devices.issue("phone", kind="paired")
    monkeypatch.setattr(Session, "execute", fail)
    for answer in post_login(http), post_buyer_login(http, phone):
        assert (answer.status_code, "try again in a moment." in answer.text) == (503, True)


@pytest.mark.parametrize(
    ("new", "cause"),
    [
        (PASSWORD, "the same as the old one"),
        ("春夏秋冬", "at least 12 characters"),
        ("Ada@Oncegate-2027!", "names that belong to this account"),
    ],
)
def test_a_weak_new_password_is_refused_with_its_cause(http, new, cause):
    fields = {"csrf_token": sign_in(http), "current": PASSWORD, "new": new, "again": new}
    page = Page(http.post("/tasks/password", data=fields))
    assert (page.status, cause in page.text(role="alert")) == (400, True)
    assert "bytes" not in page.text()
