"""A host that gives its customers keys."""

import json
from typing import Annotated

import pytest
from fastapi import Depends, FastAPI
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from oncegate import Conflict, Gate, Invalid, Misconfigured, NotFound
from oncegate.domain.values import replace
from oncegate.entrypoints.cli import main
from oncegate.entrypoints.runtime import Runtime
from tests.support.hosts import bearer, client_of, refusal, starlette_app
from tests.support.working import sql

SCOPE = "orders:write"
both_databases = pytest.mark.parametrize("database", ["sqlite", "postgres"], indirect=True)


@pytest.fixture
def gate_settings():
    return {"scopes": [SCOPE, "legacy:evidence:read"]}


@pytest.fixture
def abroad(runtime):
    with Gate(Runtime(replace(runtime.setup, tenant="acme")).open(), worker=False) as gate:
        yield gate


async def who(request):
    return JSONResponse([request.state.principal.tenant, request.state.principal.metadata])


@both_databases
def test_an_account_reaches_only_its_own_keys(gate, abroad):
    own, other = (gate.tokens.create(name, scopes=SCOPE) for name in ("c-1", "c-12"))
    assert [token.key_id for token in gate.tokens.list(account="c-1")] == [own.key_id]
    assert gate.tokens.list(account="C-1") == gate.tokens.list(account="c-%") == []
    for method in gate.tokens.get, gate.tokens.rotate, gate.tokens.revoke:
        with pytest.raises(NotFound, match="no token with that key id"):
            method(other.key_id, account="c-1")
        with pytest.raises(Invalid):
            method(other.key_id, account="")
    with pytest.raises(Invalid):
        gate.tokens.list(account="")
    with pytest.raises(NotFound):
        abroad.tokens.get(own.key_id)
    assert gate.tokens.get(other.key_id).status == "ACTIVE"
    successor = gate.tokens.rotate(own.key_id, account="c-1")
    assert gate.tokens.revoke(successor.key_id, account="c-1").status == "REVOKED"


@both_databases
def test_metadata_outlasts_a_rotation_and_reaches_the_handler(gate):
    @gate.require_token(SCOPE)
    async def tamper(request):
        answer = await who(request)
        request.state.principal.metadata["plan"] = "changed"
        return answer

    metadata, client = {"plan": "专业\0版"}, client_of(starlette_app(gate, tamper))
    first = gate.tokens.create("c-1", scopes=SCOPE, metadata=metadata)
    assert gate.tokens.update(first.key_id, host_limit=9).metadata == metadata
    issued = gate.tokens.rotate(first.key_id)
    for _ in range(2):
        assert client.get("/it", headers=bearer(issued)).json() == ["default", metadata]
    gate.tokens.update(issued.key_id, metadata={})
    assert client.get("/it", headers=bearer(issued)).json() == ["default", {}]
    assert gate.audit.list()[0].before["metadata"] == metadata


def test_metadata_is_a_small_map_of_text(gate):
    many = {str(number): "" for number in range(21)}
    for wrong in {"a": 1}, {1: "a"}, {"": "a"}, {"a": "x" * 501}, {"a": "\ud800"}, many, "a", ["a"]:
        with pytest.raises(Invalid):
            gate.tokens.create("c-1", scopes=SCOPE, metadata=wrong)
    assert gate.tokens.list() == []


def test_another_tenant_is_admitted_only_where_the_guard_says_so(gate, abroad):
    app = FastAPI()
    app.add_route("/any", gate.require_token(SCOPE, any_tenant=True)(who))
    app.add_route("/own", gate.require_token(SCOPE)(who))

    @app.get("/depends/any")
    def any_tenant(caller: Annotated[object, Depends(gate.depends.token(SCOPE, any_tenant=True))]):
        return [caller.tenant, caller.metadata]

    @app.get("/depends/own", dependencies=[Depends(gate.depends.token(SCOPE))])
    def own_tenant(): ...

    client = client_of(app, bearer(abroad.tokens.create("c-1", scopes=SCOPE)))
    weak = bearer(abroad.tokens.create("c-2", scopes="metrics:read"))
    for root in "", "/depends":
        assert client.get(f"{root}/any").json() == ["acme", {}]
        assert refusal(client.get(f"{root}/own")) == (401, "invalid_token")
        assert refusal(client.get(f"{root}/any", headers=weak)) == (403, "insufficient_scope")
    with pytest.raises(Misconfigured):
        gate.require_token(SCOPE, any_tenant="false")


@both_databases
def test_tenants_are_listed(gate, abroad, apply):
    assert gate.tenants.list() == []
    apply('jobs.a.command = "true"')
    abroad.tokens.create("c-1", scopes=SCOPE)
    abroad.devices.issue("till")
    assert [tenant.name for tenant in abroad.tenants.list()] == ["acme", "default"]


def test_the_command_lists_tenants(abroad, home, capsys):
    abroad.tokens.create("c-1", scopes=SCOPE)
    assert main(["--home", str(home), "tenants", "list", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == [{"name": "acme"}]


@both_databases
def test_a_forgotten_answer_uses_up_no_key(gate):
    outcomes = [JSONResponse({}, 503), HTTPException(503), JSONResponse({}, 500)]

    @gate.require_token(SCOPE)
    @gate.idempotent(forget=(503,))
    async def order(request):
        if isinstance(outcome := outcomes.pop(0), Exception):
            raise outcome
        return outcome

    issued = gate.tokens.create("c-1", scopes=SCOPE)
    client = client_of(starlette_app(gate, order), bearer(issued, "order-0001"))
    answers = [client.post("/it", content=body) for body in "abcc"]
    assert [answer.status_code for answer in answers] == [503, 503, 500, 500]
    assert ["idempotent-replayed" in each.headers for each in answers] == [False] * 3 + [True]


@pytest.mark.parametrize("wrong", [503, "503", (200,), (None,)])
def test_only_statuses_of_errors_can_be_forgotten(gate, wrong):
    with pytest.raises(Misconfigured, match="forget"):
        gate.idempotent(forget=wrong)


def downgrade_past_customer_keys(gate):
    gate.close()
    while gate.db.status().version >= "0012":
        gate.db.downgrade()


@both_databases
def test_a_scope_that_was_the_hosts_own_opens_nothing_new(gate):
    terms = {"scopes": "evidence:read", "groups": "default"}
    old = gate.tokens.create("old", **terms)
    downgrade_past_customer_keys(gate)
    gate.db.upgrade()
    client = client_of(starlette_app(gate, gate.require_token("legacy:evidence:read")(who)))

    def statuses(issued):
        paths = "/it", "/gate/api/v1/auth/verify?scope=evidence:read", "/gate/openapi/v1/evidence/x"
        return [client.get(path, headers=bearer(issued)).status_code for path in paths]

    assert statuses(old) == [200, 403, 403]
    assert statuses(gate.tokens.rotate(old.key_id)) == [200, 403, 403]
    assert statuses(gate.tokens.create("new", **terms)) == [403, 200, 404]


def test_a_downgrade_gives_the_hosts_scope_its_name_and_its_mark_back(gate):
    gate.tokens.create("old", scopes="legacy:evidence:read")
    gate.db.downgrade(to="0015")
    [(stored,)] = sql(gate._runtime.home / "oncegate.db", "SELECT terms FROM tokens")
    assert json.loads(stored)["scopes"] == json.loads(stored)["host_only"] == ["evidence:read"]


def test_a_downgrade_drops_no_metadata(gate):
    gate.tokens.create("c-1", scopes=SCOPE, metadata={"plan": "pro"})
    with pytest.raises(Conflict, match="metadata"):
        downgrade_past_customer_keys(gate)
