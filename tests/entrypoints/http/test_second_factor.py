import json
import re
import sqlite3
import uuid
from contextlib import closing
from datetime import timedelta
from functools import partial

import pyotp
import pytest
import segno
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Mount, Route
from starlette.testclient import TestClient

from oncegate import Gate
from oncegate.domain.access.grants import Role
from oncegate.domain.people.users import User
from oncegate.entrypoints.http.app import OPERATIONS
from oncegate.entrypoints.runtime import Runtime
from oncegate.usecases.people import logins
from tests.support.authenticator import FACTOR, Authenticator, post, post_code, ticket_for
from tests.support.driver import HERE
from tests.support.logins import PASSWORD, new_admin, post_login, sign_in
from tests.support.pages import Page, Visitor
from tests.support.races import at_once
from tests.support.working import sql

ME = "/api/v1/admin/me"
REQUIRED = pytest.mark.parametrize("gate_settings", [{"require_second_factor": True}])


def client_of(app):
    return TestClient(app, client=("127.0.0.1", 50000), follow_redirects=False)


@pytest.fixture
def app(gate, http, clock):
    new_admin(gate, http)
    return Authenticator(http, clock)


@pytest.fixture
def other(gate):
    """A second browser."""
    return client_of(gate.app)


@pytest.fixture
def host(gate):
    @gate.require_admin()
    async def report(request):
        return PlainTextResponse("the report")

    return client_of(Starlette(routes=[Route("/report", report), Mount("", gate.app)]))


def knock_everywhere(client, **headers):
    """Each guarded route's answer, to a request that has the right CSRF token."""
    token = client.cookies["oncegate_csrf"]
    for each in (each for each in OPERATIONS if each.door.name != "open"):
        path = re.sub(r"\{.*?\}", str(uuid.uuid4()), each.path)
        sent = {"data": {"csrf_token": token}, "headers": {"X-CSRF-Token": token, **headers}}
        yield each, partial(client.request, each.method, path, **sent)


def test_between_password_and_code_no_route_or_guard_opens(app, host):
    ticket = ticket_for(host)
    assert set(host.cookies) == {"oncegate_csrf"}
    as_cookie = f"oncegate_session={ticket}; oncegate_csrf={host.cookies['oncegate_csrf']}"
    for headers in {}, {"Cookie": as_cookie}, {"Authorization": f"Bearer {ticket}"}:
        assert host.get("/report", headers=headers).status_code == 401
        for route, knock in knock_everywhere(host, **headers):
            answer = knock()
            to_login = answer.headers.get("location", "").startswith("/login?")
            assert answer.status_code == 401 or to_login, route.path
    assert post_code(host, ticket, app.code()).status_code == 303
    assert host.get("/report").text == "the report"


def test_a_code_works_once_and_only_near_its_time(app, other):
    def status(code):
        return post_login(other, code=code).status_code

    assert [status(app.code(ahead)) for ahead in (-2, 2, -1, -1)] == [401, 401, 303, 401]
    assert [status(app.code(ahead)) for ahead in (1, 0, 1)] == [303, 401, 401]


def test_the_code_that_confirmed_the_enrolment_is_used_up(app, other, clock):
    clock.now -= timedelta(minutes=2)
    assert post_login(other, code=app.code()).status_code == 401


def test_codes_are_taken_as_people_type_them(gate, app, other):
    wide = app.code().translate({ord(str(n)): 0xFF10 + n for n in range(10)})
    first, second = app.recovery_codes[:2]
    for typed in f" {wide[:3]} {wide[3:]}\n", first.upper(), second.replace("-", " "):
        assert post_login(other, code=typed).status_code == 303
    assert post_login(other, code=first).status_code == 401
    assert other.get(FACTOR).json()["data"]["recoveryCodesLeft"] == 8
    assert [each.action for each in gate.audit.list()[:3]] == [
        "user.wrong_code",
        "user.login",
        "user.use_recovery_code",
    ]


@pytest.mark.parametrize("database", ["sqlite", "postgres"], indirect=True)
def test_a_code_raced_over_two_servers_works_once(runtime, gate, app, http, clock):
    with closing(Runtime(runtime.setup).open()) as second:
        browsers = [client_of(each.app) for each in (gate, Gate(second, worker=False)) * 2]
        for code in app.code(), app.recovery_codes[0]:
            tries = [partial(post_code, each, ticket_for(each), code) for each in browsers]
            assert sorted(each.status_code for each in at_once(*tries)) == [303, 401, 401, 401]
        # No challenge is involved here, so only the lock on the user decides.
        for browser in browsers:
            browser.cookies = http.cookies
        for code in app.code(1), app.recovery_codes[1]:
            tries = [partial(post, each, FACTOR, password=PASSWORD, code=code) for each in browsers]
            assert sorted(each.status_code for each in at_once(*tries)) == [200, 401, 401, 401]


def test_wrong_codes_pause_the_user_on_every_server_for_ever_longer(runtime, app, other, clock):
    assert [post_login(other, code="wrong").status_code for _ in range(5)] == [401] * 5
    with closing(Runtime(runtime.setup).open()) as second:
        elsewhere, pauses = client_of(Gate(second, worker=False).app), []
        for _ in range(9):
            refused = post_login(elsewhere, code=app.code())
            pauses.append(int(refused.headers["retry-after"]))
            clock.advance(f"{pauses[-1]}s")
            assert post_login(elsewhere, code="wrong").status_code == 401
    assert pauses == [30, 60, 120, 240, 480, 960, 1920, 3600, 3600]
    clock.advance("1h")
    statuses = [post_login(other, code=code).status_code for code in (app.code(), "x", app.code(1))]
    assert statuses == [303, 401, 303]


def test_someone_without_the_password_cannot_pause_the_user(app, other):
    for _ in range(6):
        assert post_login(other, password="not the password", code="wrong").status_code == 401
    assert post_login(other, code=app.code()).status_code == 303


def test_a_wrong_code_keeps_the_form_and_a_dead_ticket_asks_for_the_password(
    gate, app, other, clock
):
    def asks_for(ticket, code):
        page = Page(post_code(other, ticket, code))
        assert page.status == 401
        return "code" if page.all(name="code") else page.one(name="password")["name"]

    ticket = ticket_for(other)
    assert asks_for(ticket, "é") == "code"
    pepper = ticket.partition(".")[0]
    for forged in "é", f"{pepper}.", f"{pepper}.é", ticket[:-4], app.begun["ticket"]:
        assert asks_for(forged, app.code()) == "password"
    assert post_code(other, ticket, app.code()).status_code == 303
    assert asks_for(ticket, app.code(1)) == "password"
    for spoil in partial(clock.advance, "5m"), partial(gate.users.set_password, "ada", PASSWORD):
        ticket = ticket_for(other)
        spoil()
        assert asks_for(ticket, app.code(1)) == "password"


def test_enrolling_needs_the_password_and_ends_the_other_sessions(gate, http, other, clock):
    new_admin(gate, http)
    sign_in(other)
    assert post(http, FACTOR, password="not the password").status_code == 401
    ticket = post(http, FACTOR, password=PASSWORD).json()["data"]["ticket"]
    assert post(http, f"{FACTOR}/confirm", ticket=ticket, code="wrong").status_code == 401
    assert post(other, f"{FACTOR}/confirm", ticket=ticket, code="wrong").status_code == 409
    assert http.get(FACTOR).json()["data"]["enrolledAt"] is None
    before = {"Cookie": f"oncegate_session={http.cookies['oncegate_session']}"}
    Authenticator(http, clock)
    statuses = http.get(ME), other.get(ME), http.get(ME, headers=before)
    assert [each.status_code for each in statuses] == [200, 401, 401]


def test_the_console_enrols_with_a_qr_code_and_removes_with_a_recovery_code(gate, http, clock):
    ada, path = Visitor(gate, http), "/tasks/second-factor"
    assert ada.post(path, password="not the password").status == 401
    begun = ada.get(ada.post(path, password=PASSWORD).headers["location"])
    key, ticket = begun.text(id="key"), begun.one(name="ticket")["value"]
    uri = f"otpauth://totp/Oncegate:ada?secret={key}&issuer=Oncegate"
    drawing = segno.make_qr(uri, error="m").svg_inline(light="#fff")
    assert max(re.findall(' d="(.*?)"', drawing), key=len) in begun.html
    assert ada.post(path, ticket=ticket, code="wrong").text(id="key") == key
    done = ada.post(path, ticket=ticket, code=pyotp.TOTP(key).at(clock()))
    codes, ada.csrf = done.text(id="codes").split(), http.cookies["oncegate_csrf"]
    assert "Recovery codes left10" in ada.get(path).text()
    assert ada.post(path, password=PASSWORD, code=codes[0], remove="").status == 303
    assert "Set it up" in ada.get(path).text()


def test_changing_the_factor_takes_the_password_and_a_current_code(app, http, other, clock):
    for path in FACTOR, f"{FACTOR}/remove":
        assert post(http, path, password=PASSWORD).status_code == 401
        assert post(http, path, password="not the password", code=app.code()).status_code == 401
    new = Authenticator(http, clock, code=app.code())
    for old in app.code(), app.recovery_codes[0]:
        assert post_login(other, code=old).status_code == 401
    assert post(http, f"{FACTOR}/remove", password=PASSWORD, code=new.code()).status_code == 200
    assert (http.get(ME).status_code, post_login(other).status_code) == (200, 303)


def test_a_new_password_leaves_the_factor_and_a_reset_removes_it(gate, app, other):
    gate.users.set_password("ada", PASSWORD)
    assert post_login(other).status_code == 200
    assert post_login(other, code=app.code()).status_code == 303
    gate.users.reset_second_factor("ADA")
    assert gate.audit.list()[0].action == "user.reset_second_factor"
    assert (other.get(ME).status_code, post_login(other).status_code) == (401, 303)


@REQUIRED
def test_when_it_is_required_people_enrol_before_anything_else(gate, host, clock):
    new_admin(gate, host)
    assert host.get("/report").json()["message"] == "second_factor_required"
    for route, knock in knock_everywhere(host):
        if route.door.name == "admin" and not re.search("second-factor|/me$|/logout", route.path):
            answer = knock()
            led_on = answer.headers.get("location", "").startswith("/tasks/second-factor")
            assert led_on or answer.json()["message"] == "second_factor_required", route.path
    assert "Set one up to continue" in Page(host.get("/tasks/second-factor")).text()
    app = Authenticator(host, clock)
    assert (host.get("/report").status_code, host.get("/tasks").status_code) == (200, 200)
    assert post(host, f"{FACTOR}/remove", password=PASSWORD, code=app.code()).status_code == 409


@REQUIRED
def test_a_person_from_single_sign_on_is_left_to_their_provider(runtime, http, clock):
    user = User("id-1", "default", "sso:sam", Role.VIEWER, None, frozenset(), clock())
    runtime.store.write(lambda tx: tx.users.add(user))
    login = runtime.store.write(logins.open_session, user, HERE)
    cookie = {"Cookie": f"oncegate_session={login.secret.value}"}
    page = Page(http.get("/tasks/second-factor", headers=cookie))
    assert "your organization" in page.text()
    assert not page.all(name="password")
    assert http.get("/tasks", headers=cookie).status_code == 200


def test_neither_the_secret_nor_a_recovery_code_is_stored_or_logged(
    gate, home, http, clock, caplog
):
    caplog.set_level("DEBUG", "oncegate")
    new_admin(gate, http)
    app = Authenticator(http, clock)
    post_login(http, code=app.recovery_codes[0])
    post_login(http, code=app.recovery_codes[0])
    assert json.loads(caplog.messages[-1]).items() > {"user": "ada", "status": 401}.items()
    gate.close()
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    bare = [code.replace("-", "") for code in app.recovery_codes]
    for secret in app.begun["secret"], *app.recovery_codes, *bare:
        assert secret.encode() not in stored + caplog.text.encode()


def test_the_secret_moves_to_a_new_pepper(gate, home, app, other):
    gate.keys.rotate()
    peppers = (home / "peppers").read_text().splitlines()
    (home / "peppers").write_text(peppers[-1])
    assert gate.db.check().problems == []
    with closing(Gate.open(home)):
        assert post_login(other, code=app.code()).status_code == 303


def test_a_damaged_secret_is_reported_and_leaves_the_recovery_codes(gate, home, app, other):
    with closing(sqlite3.connect(home / "oncegate.db")) as db, db:
        db.execute("UPDATE second_factors SET sealed = zeroblob(60)")
    assert gate.db.check().problems == [
        "The second factor of 'ada' is damaged; run users reset-second-factor."
    ]
    assert post_login(other, code=app.code()).status_code == 503
    assert post_login(other, code=app.recovery_codes[0]).status_code == 303


def test_a_restore_does_not_revive_a_factor(gate, home, app, tmp_path):
    gate.db.backup(tmp_path / "backup")
    gate.users.reset_second_factor("ada")
    gate.close()
    kept = gate.db.restore(tmp_path / "backup").kept
    assert [each.partition(" (")[0] for each in kept] == ["second factor of ada", "user ada"]
    assert sql(home / "oncegate.db", "SELECT sealed FROM second_factors") == [(None,)]
