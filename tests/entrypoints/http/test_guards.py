import asyncio
import threading
from dataclasses import asdict

import pytest
from starlette.endpoints import HTTPEndpoint
from starlette.responses import JSONResponse, PlainTextResponse

from oncegate import AdminPrincipal, DevicePrincipal, Gate, Misconfigured, ServicePrincipal
from oncegate.domain.values import replace
from oncegate.entrypoints.runtime import Runtime
from tests.support.hosts import async_client_of, bearer, client_of, refusal, starlette_app
from tests.support.logins import PASSWORD, buyer_headers, device_headers, new_admin


@pytest.fixture
def gate_settings():
    return {"scopes": ["orders:read", "orders:write"], "host_limit": 3}


@pytest.fixture
def seen():
    return []


@pytest.fixture
def behind(gate, seen):
    """A client of one route behind a guard."""

    async def handler(request):
        seen.append(request.state.principal)
        return PlainTextResponse(await request.body())

    return lambda guard, **options: client_of(starlette_app(gate, guard(handler)), **options)


@pytest.fixture
def till(gate):
    return gate.tokens.create("till", scopes="orders:write")


@pytest.fixture
def neighbour(runtime):
    """Another tenant of the same home."""
    with Gate(Runtime(replace(runtime.setup, tenant="other")).open()) as gate:
        yield gate


def test_a_token_is_shown_as_its_documented_fields(gate, behind, till, seen):
    client = behind(gate.require_token("orders:write"), headers=bearer(till))
    assert client.post("/it", content="hello").text == "hello"
    assert isinstance(seen[0], ServicePrincipal)
    assert asdict(seen[0]) == {
        "metadata": {},
        "tenant": "default",
        "account": "till",
        "key_id": till.key_id,
        "scopes": {"orders:write"},
    }


def test_a_revocation_stops_the_next_request(gate, behind, till, seen):
    client = behind(gate.require_token, headers=bearer(till))
    assert client.get("/it").status_code == 200
    gate.tokens.revoke(till.key_id)
    answer = client.get("/it")
    assert refusal(answer) == (401, "invalid_token")
    assert answer.headers["www-authenticate"].startswith("Bearer")
    assert len(seen) == 1


def test_a_token_needs_every_scope(gate, behind, till):
    client = behind(gate.require_token("orders:write", "orders:read"), headers=bearer(till))
    assert refusal(client.get("/it")) == (403, "insufficient_scope")


def test_the_host_limit_counts_a_request_once_behind_two_guards(gate, behind, till, clock):
    def both(handler):
        return gate.require_token()(gate.require_token("orders:write")(handler))

    client = behind(both, headers=bearer(till))
    answers = [client.get("/it") for _ in range(4)]
    assert [answer.status_code for answer in answers] == [200, 200, 200, 429]
    clock.advance(f"{answers[-1].headers['retry-after']}s")
    assert client.get("/it").status_code == 200


@pytest.mark.parametrize("guard", ["require_token", "require_admin", "require_device"])
def test_a_stranger_must_use_tls(gate, behind, guard):
    client = behind(getattr(gate, guard)(), address="192.0.2.7")
    assert refusal(client.get("/it")) == (403, "tls_required")
    assert client.get("https://testserver/it").status_code == 401


def test_another_tenants_credentials_read_like_none(gate, neighbour, behind, seen):
    def said(answer):
        return answer.json() | {"timestamp": 0}, answer.headers.get("www-authenticate")

    token = bearer(neighbour.tokens.create("till", scopes="orders:read"))
    device = device_headers(neighbour.devices.issue("scanner"))
    for guard, headers in (
        (gate.require_token("orders:write"), token),
        (gate.require_device, device),
    ):
        client = behind(guard)
        unknown = {"Authorization": "Bearer nonsense"}
        assert said(client.get("/it", headers=headers)) == said(client.get("/it", headers=unknown))
    client = behind(gate.require_admin)
    signed_out = said(client.post("/it"))
    new_admin(neighbour, client, root="/gate")
    assert said(client.post("/it")) == said(client.get("/it")) == signed_out
    assert seen == []


def test_a_credential_opens_only_its_own_guard(gate, behind, till):
    device = device_headers(gate.devices.issue("scanner"))
    assert behind(gate.require_device).get("/it", headers=bearer(till)).status_code == 401
    assert behind(gate.require_admin).get("/it", headers=bearer(till)).status_code == 401
    client = behind(gate.require_token)
    new_admin(gate, client, root="/gate")
    assert client.get("/it").status_code == client.get("/it", headers=device).status_code == 401


def test_an_admin_writes_only_with_the_csrf_token(gate, behind, seen):
    client = behind(gate.require_admin)
    assert refusal(client.get("/it")) == (401, "unauthenticated")
    csrf = new_admin(gate, client, can="tokens:read", root="/gate")
    assert client.get("/it").status_code == 200
    assert seen == [AdminPrincipal(tenant="default", username="ada", permissions={"tokens:read"})]
    assert refusal(client.post("/it")) == (403, "csrf_failed")
    assert refusal(client.post("/it", data={"csrf_token": "stale"})) == (403, "csrf_failed")
    assert client.post("/it", headers={"X-CSRF-Token": csrf}).status_code == 200
    assert client.post("/it", data={"a": "1", "csrf_token": csrf}).text.startswith("a=1&")
    gate.users.disable("ada")
    assert client.get("/it").status_code == 401


def test_both_kinds_of_device_are_admitted(gate, behind, seen):
    client = behind(gate.require_device)
    direct, paired = gate.devices.issue("scanner"), gate.devices.issue("phone", kind="paired")
    gate.users.create("bea", role="buyer", password=PASSWORD)
    client.get("/it", headers=device_headers(direct))
    client.get("/it", headers=buyer_headers(client, paired, root="/gate"))
    assert seen == [
        DevicePrincipal(tenant="default", device_id=direct.id, name="scanner", username=None),
        DevicePrincipal(tenant="default", device_id=paired.id, name="phone", username="bea"),
    ]


def test_methods_are_guarded_and_a_plain_one_runs_off_the_loop(gate, till):
    class Orders(HTTPEndpoint):
        @gate.require_token("orders:write")
        async def get(self, request):
            return JSONResponse(threading.current_thread().name)

        @gate.require_token("orders:write")
        def post(self, request):
            return JSONResponse(threading.current_thread().name)

    with client_of(starlette_app(gate, Orders)) as client:
        assert client.get("/it").status_code == client.post("/it").status_code == 401
        client.headers.update(bearer(till))
        assert "worker" not in client.get("/it").json()
        assert "worker" in client.post("/it").json()


def test_mistakes_are_refused_at_decoration(gate):
    def stream(request):
        yield

    with pytest.raises(Misconfigured, match="did you mean 'orders:write'"):
        gate.require_token("order:write")
    with pytest.raises(Misconfigured, match="an argument of its own"):
        gate.require_token(["orders:write"])
    with pytest.raises(Misconfigured, match="Only a function"):
        gate.require_admin(HTTPEndpoint)
    with pytest.raises(Misconfigured, match="Only a function"):
        gate.require_admin("tokens:read")
    with pytest.raises(Misconfigured, match="generator"):
        gate.require_device(stream)


def test_a_store_that_fails_admits_no_one(gate, behind, till, home, seen):
    client = behind(gate.require_token, headers=bearer(till))
    gate.close()
    (home / "oncegate.db").unlink()
    assert refusal(client.get("/it")) == (503, "service_unavailable")
    assert seen == []


@pytest.mark.parametrize("path", ["/it", "/gate/readyz"])
def test_storing_jobs_on_first_use_leaves_the_loop_free(gate, runtime, behind, till, path):
    app = behind(gate.require_token).app
    gate.job("report")(lambda: None)

    async def main():
        async with async_client_of(app, bearer(till)) as client:
            with runtime.store.exclusive():
                requests = asyncio.gather(*(client.get(path) for _ in range(3)))
                assert not (await asyncio.wait([requests], timeout=0.1))[0]
            return [answer.status_code for answer in await requests]

    assert asyncio.run(main()) == [200] * 3
    assert runtime.store.read(lambda tx: tx.jobs.get("default", "report"))
    assert len(gate.audit.list(job="report")) == 1


@pytest.mark.parametrize("path", ["/it", "/gate/readyz"])
def test_a_job_that_cannot_be_stored_is_not_shown_to_callers(gate, behind, apply, path, caplog):
    apply('[jobs.payroll]\ncommand = ["true"]')
    gate.job("payroll")(lambda: None)
    answer = behind(gate.require_token).get(path)
    assert refusal(answer) == (500, "internal_error")
    assert "payroll" not in answer.text
    assert "payroll" in caplog.text
