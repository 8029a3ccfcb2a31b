import asyncio
import json
import logging
import threading
from http.cookies import SimpleCookie
from itertools import islice

import bcrypt
import pytest
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.testclient import TestClient

from tests.support import asgi
from tests.support.logins import (
    PASSWORD,
    WatchedPasswords,
    device_headers,
    post_buyer_login,
    post_login,
    sign_in,
)

ME = "/api/v1/admin/me"


@pytest.fixture(autouse=True)
def ada(gate):
    gate.users.create("ada", role="admin", password=PASSWORD)


@pytest.fixture
def hashings(monkeypatch):
    """The cost of each real bcrypt run, seen below passlib."""
    costs = []

    def watch(real):
        def watched(password, salt):
            costs.append(salt[:7])
            return real(password, salt)

        return watched

    monkeypatch.setattr(bcrypt, "hashpw", watch(bcrypt.hashpw))
    return costs


def cookies_of(answer):
    return SimpleCookie("; ".join(answer.headers.get_list("set-cookie")))


def test_a_login_gives_a_new_session_and_a_new_csrf_token(http):
    http.cookies.set("oncegate_session", "planted", domain="testserver.local")
    before = http.get("/login").cookies["oncegate_csrf"]
    answer = post_login(http, next="/tasks/executions?job=a")
    assert (answer.status_code, answer.headers["location"]) == (303, "/tasks/executions?job=a")
    assert answer.headers["cache-control"] == "no-store"
    session, csrf = (cookies_of(answer)[f"oncegate_{name}"] for name in ("session", "csrf"))
    assert (session["httponly"], session["samesite"], session["path"]) == (True, "lax", "/")
    assert (session["max-age"], session["secure"], csrf["samesite"]) == ("28800", "", "lax")
    assert (session.value, csrf.value) != ("planted", before)
    assert http.get(ME).json()["data"]["csrfToken"] == csrf.value != before


def test_opening_the_form_again_spoils_no_other_tab(http):
    first = http.get("/login").cookies["oncegate_csrf"]
    assert first in http.get("/login").text
    signed_in = sign_in(http)
    assert http.get("/login").cookies["oncegate_csrf"] == signed_in


def test_failed_logins_read_alike_after_the_same_work_and_a_throttled_one_does_none(
    gate, http, hashings
):
    gate.users.create("bea", role="buyer", password=PASSWORD)
    gate.users.create("dora", role="admin", password=PASSWORD)
    gate.users.disable("dora")
    cases = [(name, PASSWORD) for name in ("nobody", "bea", "dora", "a\0")]
    cases += [(name, bad) for name in ("ada", "nobody") for bad in ("y" * 12, "x" * 200, "\0" * 12)]
    hashings.clear()
    answers = [post_login(http, *case, next="/tasks/kept") for case in cases]
    [(status, page)] = {(answer.status_code, answer.text) for answer in answers}
    assert (status, "/tasks/kept" in page) == (401, True)
    assert hashings == [b"$2b$04$"] * 10
    throttled = post_login(http)
    assert (throttled.status_code, throttled.headers["retry-after"]) == (429, "300")
    assert len(hashings) == 10
    assert "oncegate_session" not in http.cookies


def test_bytes_that_are_not_text_fail_like_any_wrong_password(http):
    token = http.get("/login").cookies["oncegate_csrf"]
    body = f"csrf_token={token}&username=ada&password=%ED%A0%80".encode() + b"\xe9" * 12
    kind = {"Content-Type": "application/x-www-form-urlencoded"}
    assert http.post("/login", content=body, headers=kind).status_code == 401
    assert http.post("/login", json={"csrf_token": token}).status_code == 415
    assert http.post("/login", content=b"x" * 65537, headers=kind).status_code == 413


@pytest.mark.parametrize(
    ("gate_settings", "eleventh"), [({}, 429), ({"trusted_proxies": "127.0.0.1"}, 401)]
)
def test_a_forwarded_address_counts_only_from_a_trusted_proxy(http, eleventh):
    statuses = [
        post_login(http, "eve", headers={"X-Forwarded-For": f"192.0.2.{n}"}).status_code
        for n in range(11)
    ]
    assert statuses == [401] * 10 + [eleventh]


def test_next_never_leaves_the_console(http):
    for target in [
        "/\\other.invalid",
        "//other.invalid",
        "/tasksx",
        "https://other.invalid/tasks",
        "/tasks/../logout",
        "/tasks/%2e%2e/logout",
        "/tasks/\r\nSet-Cookie: a=b",
        "",
    ]:
        assert post_login(http, next=target).headers["location"] == "/tasks"
    assert "<b>" not in http.get("/login", params={"next": '/tasks/"><b>'}).text


def test_a_login_needs_the_token_of_its_own_form(http, hashings):
    fields = {"username": "ada", "password": PASSWORD}
    assert http.post("/login", data=fields | {"csrf_token": "a" * 43}).status_code == 403
    for wrong in ("", "a" * 43, "é"):
        assert post_login(http, csrf_token=wrong).status_code == 403
    for site in ("cross-site", "same-site"):  # a sibling can plant the cookie too
        assert post_login(http, headers={"Sec-Fetch-Site": site}).status_code == 403
    assert post_login(http, headers={"Authorization": "bearer x"}).status_code == 401
    assert hashings == []
    usual = {"Sec-Fetch-Site": "same-origin", "Authorization": "Basic eDp5"}
    assert post_login(http, headers=usual).status_code == 303


def test_a_csrf_token_is_bound_to_its_session_and_its_cookie(gate, http):
    other, own = sign_in(http), sign_in(http)
    session = f"oncegate_session={http.cookies['oncegate_session']}"

    def status(cookie, *sent):
        headers = [("Cookie", session), ("Cookie", f"oncegate_csrf={cookie}")]
        headers += [("X-CSRF-Token", each) for each in sent]
        return asgi.ask(gate.app, "POST", "/api/v1/admin/jobs/none/enable", headers).status

    assert status(own, own) == 404
    for wrong in [(other, other), (other, own), (own,), (own, own, own), ("", ""), ("é", "é")]:
        assert status(*wrong) == 403


def test_a_repeated_session_cookie_counts_as_none(http):
    sign_in(http)
    own = f"oncegate_session={http.cookies['oncegate_session']}"
    assert http.get(ME, headers={"Cookie": f'broken="; {own}; x'}).status_code == 200
    for cookie in (f"{own}; {own}", f"{own}; oncegate_session=x", b"oncegate_session=\xe9"):
        assert http.get(ME, headers={"Cookie": cookie}).json()["message"] == "unauthenticated"


@pytest.mark.parametrize("order", ["{own}; {stale}", "{stale}; {own}"])
def test_logout_ends_the_session_despite_a_stale_csrf_cookie(http, order):
    token = sign_in(http)
    own = f"oncegate_session={http.cookies['oncegate_session']}; oncegate_csrf={token}"
    headers = {"Cookie": order.format(own=own, stale="oncegate_csrf=stale")}
    assert http.post("/logout").status_code == 403
    answer = http.post("/logout", data={"csrf_token": token}, headers=headers)
    assert (answer.status_code, answer.headers["location"]) == (303, "/login")
    assert not http.cookies
    assert http.get(ME, headers=headers).status_code == 401


def test_a_password_change_signs_out(http):
    def change(current, token):
        body = {"currentPassword": current, "newPassword": "another fine password"}
        return http.post(f"{ME}/password", json=body, headers={"X-CSRF-Token": token})

    token = sign_in(http)
    assert change("wrong", token).json()["message"] == "invalid_credentials"
    assert change(PASSWORD, token).status_code == 200
    assert not http.cookies
    sign_in(http, password="another fine password")


@pytest.mark.parametrize(
    ("gate_settings", "secure"),
    [({"trusted_proxies": "10.0.0.0/8"}, True), ({"trusted_proxies": "192.0.2.1"}, None)],
)
def test_tls_may_end_at_a_trusted_proxy_on_any_port(gate, secure):
    headers = {
        "X-Forwarded-Proto": "https",
        "X-Forwarded-For": "198.51.100.1, 203.0.113.9",
        "Origin": "https://gate.example:8443",
        "Cookie": "oncegate_csrf=t",
    }
    fields = {"username": "ada", "password": PASSWORD, "csrf_token": "t"}
    proxy = TestClient(gate.app, client=("10.0.0.2", 1), follow_redirects=False)
    answer = proxy.post("/login", data=fields, headers=headers)
    assert answer.status_code == (303 if secure else 403)
    assert [each["secure"] for each in cookies_of(answer).values()] == [True] * 4 * bool(secure)
    assert gate.audit.list()[0].address == (secure and "203.0.113.9")


@pytest.mark.parametrize("gate_settings", [{"public_url": "https://example.com/ops/"}])
def test_public_url_gives_the_scheme_and_the_prefix_that_a_proxy_hides(http):
    fields = {"username": "ada", "password": PASSWORD, "csrf_token": "t"}
    answer = http.post("/login", data=fields, headers={"Cookie": "oncegate_csrf=t"})
    assert answer.headers["location"] == "/ops/tasks"
    assert cookies_of(answer)["oncegate_session"]["secure"]


def test_mounted_every_redirect_stays_below_the_mount(gate):
    host = TestClient(Starlette(routes=[Mount("/gate", gate.app)]), follow_redirects=False)
    away = host.get("/gate/tasks?pageNum=2").headers["location"]
    assert away == "/gate/login?next=%2Ftasks%3FpageNum%3D2"
    assert 'action="/gate/login"' in host.get(away).text
    answer = post_login(host, root="/gate", next="/tasks?pageNum=2")
    assert answer.headers["location"] == "/gate/tasks?pageNum=2"
    token = {"csrf_token": answer.cookies["oncegate_csrf"]}
    assert host.post("/gate/logout", data=token).headers["location"] == "/gate/login"
    assert host.post("/gate/logout", data=token).headers["location"] == "/gate/login?next=%2Ftasks"


@pytest.mark.parametrize("gate_settings", [{"trusted_proxies": "127.0.0.1"}])
def test_a_flood_of_logins_is_shed_and_starves_no_other_door(gate, runtime):
    token = gate.tokens.create("ci", scopes="jobs:read", groups="default").token
    runtime.passwords, release = WatchedPasswords(runtime.passwords), threading.Event()
    runtime.passwords.meanwhile = release.wait

    def login(n):
        headers = [("Cookie", "oncegate_csrf=t"), ("X-Forwarded-For", f"192.0.2.{n}")]
        headers += [("Content-Type", "application/x-www-form-urlencoded")]
        return asgi.request(gate.app, "POST", "/login", headers, [b"csrf_token=t&username=eve"])

    async def flood():
        logins = [asyncio.create_task(login(n)) for n in range(40)]
        try:
            shed = [await each for each in islice(asyncio.as_completed(logins), 8)]
            bearer = [("Authorization", f"Bearer {token}")]
            listed = await asgi.request(gate.app, "GET", "/openapi/v1/jobs", bearer)
        finally:
            release.set()
        return [
            *shed,
            listed,
            *(each for each in await asyncio.gather(*logins) if each.status != 503),
            await login(99),
        ]

    assert [each.status for each in asyncio.run(flood())] == [503] * 8 + [200] + [401] * 33


def test_no_secret_reaches_the_files_the_log_or_a_later_answer(gate, home, http, caplog):
    caplog.set_level(logging.DEBUG, "oncegate")
    gate.users.create("bea", role="buyer", password=PASSWORD)
    till, phone = gate.devices.issue("till"), gate.devices.issue("phone", kind="paired")
    csrf, access = sign_in(http), post_buyer_login(http, phone).json()["data"]["accessToken"]
    secrets = [PASSWORD, http.cookies["oncegate_session"], till.secret, phone.secret, access]
    answers = [
        post_login(http, name=PASSWORD),
        post_buyer_login(http, phone, deviceId=phone.secret),
        post_buyer_login(http, phone, password=[PASSWORD]),
        http.post(f"{ME}/password", json={"newPassword": PASSWORD}, headers={"X-CSRF-Token": csrf}),
        http.get("/api/v1/device/me", headers=device_headers(till)),
        http.get("/api/v1/device/me", headers=device_headers(phone)),
        http.get("/api/v1/device/me", headers={"Authorization": f"Bearer {access}"}),
        *(http.get(f"/api/v1/admin/{path}") for path in ("me", "devices", "audit")),
    ]
    assert [each.status_code for each in answers] == [401, 401, 400, 400, 200, 401, *[200] * 4]
    assert json.loads(caplog.messages[-1])["user"] == "ada"
    gate.close()
    places = [path.read_bytes() for path in home.rglob("*") if path.is_file()]
    places += [caplog.text.encode(), *(f"{a.headers.raw}{a.text}".encode() for a in answers)]
    assert not [secret for secret in secrets for place in places if secret.encode() in place]


def test_signing_in_again_ends_the_session_that_it_replaces(http):
    sign_in(http)
    earlier = {"Cookie": f"oncegate_session={http.cookies['oncegate_session']}"}
    assert post_login(http, password="not the password").status_code == 401
    assert http.get(ME, headers=earlier).status_code == 200
    sign_in(http)
    assert (http.get(ME).status_code, http.get(ME, headers=earlier).status_code) == (200, 401)


def test_a_page_that_cannot_be_drawn_is_a_blank_500_in_the_envelope(http, monkeypatch, caplog):
    def broken(language):
        raise OSError("a private path")

    monkeypatch.setattr("oncegate.entrypoints.http.console.pages.environment", broken)
    answer = http.get("/login")
    assert (answer.status_code, answer.json()["message"]) == (500, "internal_error")
    assert answer.headers["x-request-id"] in caplog.text
    assert "private" not in answer.text + caplog.text
