"""Every route of the table against every credential, and every pair of them."""

import re
import sqlite3
import uuid
from dataclasses import replace  # noqa: TID251 (a route is a dataclass)
from itertools import combinations
from unittest.mock import patch

import pytest
from starlette.testclient import TestClient

from oncegate import Gate
from oncegate.adapters.sql.sqlite.connections import Session
from oncegate.domain.access.grants import Scope
from oncegate.domain.hooks.hooks import Hook
from oncegate.entrypoints.http import app
from oncegate.entrypoints.http.app import OPERATIONS
from oncegate.entrypoints.http.core.answers import answer
from tests.support.asgi import ask
from tests.support.logins import PASSWORD, buyer_headers, device_headers, new_admin

OPEN = {
    "GET /healthz",
    "GET /readyz",
    "GET /openapi.json",
    "GET /",
    "GET /tasks/static/{name}",
    "GET /login",
    "POST /login",
    "POST /api/v1/auth/token",
    "POST /api/v1/auth/exchange",
    "POST /api/v1/auth/session",
    "POST /api/v1/auth/hand-over",
    "GET /login/sso",
    "GET /login/sso/callback",
}
TERRITORY = {
    "service": r"/openapi/v1/.*|/metrics|/mcp|/api/v1/auth/verify",
    "admin": r"/api/v1/admin/.*|/tasks(/.*)?|/logout",
    "device": r"/api/v1/device/.*",
    "hook": r"/hooks/\{id\}",
}
OPENS = {
    "service": [{"token"}, {"token", "session"}],
    "admin": [{"session"}],
    "device": [
        {name, *more} for name in ("direct", "access", "worker") for more in ([], ["session"])
    ],
    "hook": [{"hook"}, {"hook", "session"}],
}
GUARDED = [each for each in OPERATIONS if each.door.name != "open"]
AT_ADMIN_DOOR = [each for each in GUARDED if each.door.name == "admin"]
ADMITTED = 299
HOOK_ID = "ab" * 16

# What each role may reach besides its own account. A new route is closed until it is named here.
_ROOT = r"/(api/v1/admin|tasks)"
VIEWS = (
    rf"GET ({_ROOT}/(options|guide|jobs|jobs/\{{job\}}|executions|executions/\{{id\}}(/output)?"
    r"|executions/\{id\}/(search|part|files|items)"
    r"|jobs/\{job\}/(upcoming|waiting)"
    r"|overview|status|evidence/\{id\})|/tasks|/api/v1/admin/pauses)"
)
OPERATES = (
    rf"POST {_ROOT}/(jobs/\{{job\}}(/executions)?|executions/\{{id\}}/(cancel|rerun|approve|deny))"
    r"|POST /tasks/executions/\{id\}/redeliver"
    r"|POST /api/v1/admin/jobs/\{job\}/(backfill|cancel-waiting)"
    rf"|POST {_ROOT}/(deliveries|jobs/\{{job\}}|executions/\{{id\}})/send-now"
    rf"|GET {_ROOT}/approvals"
)
OWN_ACCOUNT = (
    r"(/api/v1/admin/me|/tasks/(password|sessions|command-line|second-factor))(/.*)?"
    r"|/logout|/tasks/\{rest:path\}"
)
AUDITS = rf"GET {_ROOT}/(audit|jobs/\{{job\}}/history)"


@pytest.fixture
def gate_settings():
    return {"read_limit": 10**6, "trigger_limit": 10**6}


def name_of(operation):
    return f"{operation.method} {operation.path}"


def target_of(operation):
    some_id = HOOK_ID if operation.door.name == "hook" else str(uuid.uuid4())
    return re.sub(r"\{.*?\}", some_id, operation.path) + "?scope=jobs:read"


@pytest.fixture
def credentials(gate, http):
    csrf = new_admin(gate, http)
    session = http.cookies["oncegate_session"]
    gate.users.create("bea", role="buyer", password=PASSWORD)
    paired = gate.devices.issue("phone", kind="paired")
    token = gate.tokens.create("ci", scopes=list(Scope), groups="default").token
    with patch("oncegate.usecases.hooks.hooks.Hook", lambda _, *rest: Hook(HOOK_ID, *rest)):
        hook = gate.hooks.create("sender", provider="bearer")
    return {
        "hook": {"Authorization": f"Bearer {hook.secret}"},
        "token": {"Authorization": f"Bearer {token}"},
        "session": {
            "Cookie": f"oncegate_session={session}; oncegate_csrf={csrf}",
            "X-CSRF-Token": csrf,
        },
        "direct": device_headers(gate.devices.issue("till")),
        "worker": device_headers(gate.devices.issue("web-1", kind="worker", groups="default")),
        "access": buyer_headers(http, paired),
        "paired secret": device_headers(paired),
        "session as bearer": {"Authorization": f"Bearer {session}"},
        "token as cookie": {"Cookie": f"oncegate_session={token}"},
    }


@pytest.fixture
def doors_alone(runtime, monkeypatch):
    """The application with each handler replaced, so that the status says who got in."""

    async def admitted(call, caller):
        return answer(None, ADMITTED)

    with monkeypatch.context() as patch:
        patch.setattr(app, "OPERATIONS", [replace(each, handler=admitted) for each in OPERATIONS])
        return Gate(runtime, worker=False).app


def knock(application, operation, credentials, names, csrf=True):
    headers = [pair for name in names for pair in credentials[name].items()]
    headers = [pair for pair in headers if csrf or pair[0] != "X-CSRF-Token"]
    headers += [("Content-Type", "application/x-www-form-urlencoded")]
    form = f"csrf_token={credentials['session']['X-CSRF-Token']}" if csrf else "other=1"
    return ask(application, operation.method, target_of(operation), headers, [form.encode()])


def test_only_the_listed_routes_are_open_and_the_rest_have_their_own_door():
    assert {name_of(each) for each in OPERATIONS if each not in GUARDED} == OPEN
    for operation in GUARDED:
        assert re.fullmatch(TERRITORY[operation.door.name], operation.path), name_of(operation)


def test_nothing_opens_a_door_but_its_own_credential(doors_alone, credentials):
    for names in (set(some) for size in range(3) for some in combinations(credentials, size)):
        for operation in GUARDED:
            door, seen = operation.door.name, knock(doors_alone, operation, credentials, names)
            # Only the admin door looks at cookies.
            shown = names if door == "admin" else names - {"token as cookie"}
            if shown in OPENS[door]:
                assert seen.status == ADMITTED, (name_of(operation), names)
            else:
                is_page = door == "admin" and not operation.path.startswith("/api/")
                assert seen.status in ((303, 401) if is_page else (401,)), (operation.path, names)
                assert seen.chunks_read == 0


def test_every_admin_write_needs_the_csrf_token(doors_alone, credentials):
    for operation in (each for each in GUARDED if each.door.name == "admin"):
        seen = knock(doors_alone, operation, credentials, ["session"], csrf=False)
        assert seen.status == (ADMITTED if operation.method == "GET" else 403), name_of(operation)


def test_a_permission_opens_only_the_routes_that_name_it(gate, doors_alone, credentials):
    for held in ([], ["tokens:read"], ["tokens:create"], ["tokens:revoke"], ["tokens:rotate"]):
        gate.users.set_permissions("ada", held)
        for operation in (each for each in GUARDED if each.door.name == "admin"):
            assert operation.door.needs or "/admin/tokens" not in operation.path
            wanted = ADMITTED if operation.door.needs in (None, *held) else 403
            assert knock(doors_alone, operation, credentials, ["session"]).status == wanted


@pytest.mark.parametrize(
    ("role", "can", "reaches"),
    [
        ("viewer", [], [VIEWS]),
        ("viewer", ["audit:read"], [VIEWS, AUDITS]),
        ("operator", [], [VIEWS, OPERATES]),
        ("operator", ["audit:read"], [VIEWS, OPERATES, AUDITS]),
    ],
)
def test_a_role_opens_only_its_own_routes(gate, doors_alone, credentials, role, can, reaches):
    gate.users.update("ada", role=role, can=can, all_jobs=True)
    for operation in AT_ADMIN_DOOR:
        own_account = re.fullmatch(OWN_ACCOUNT, operation.path)
        named = any(re.fullmatch(each, name_of(operation)) for each in reaches)
        seen = knock(doors_alone, operation, credentials, ["session"])
        assert seen.status == (ADMITTED if own_account or named else 403), name_of(operation)


def test_a_failing_store_admits_no_one(doors_alone, credentials, monkeypatch):
    def fail(*_, **__):
        raise sqlite3.OperationalError("the disk is on fire")

    monkeypatch.setattr(Session, "execute", fail)
    for operation in GUARDED:
        seen = knock(doors_alone, operation, credentials, OPENS[operation.door.name][0])
        assert (seen.status, b"on fire" in seen.body) == (503, False), name_of(operation)


def test_no_credential_is_taken_in_the_clear_from_another_machine(gate):
    remote = TestClient(gate.app, client=("192.0.2.1", 50000), follow_redirects=False)
    logins = [each for each in OPERATIONS if each.path in ("/login", "/api/v1/auth/token")]
    for operation in GUARDED + logins:
        seen = remote.request(operation.method, target_of(operation))
        assert (seen.status_code, "use HTTPS" in seen.text) == (403, True), name_of(operation)
        assert 'type="password"' not in seen.text
