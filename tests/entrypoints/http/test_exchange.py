"""A pipeline exchanges its ID token, with an issuer on loopback."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from joserfc import jwk
from joserfc.errors import SecurityWarning

from oncegate import Gate
from oncegate.entrypoints.runtime import Runtime, Setup
from oncegate.usecases.upkeep import retention
from tests.support.issuer import DISCOVERY, GATE, Issuer, encoded, new_key
from tests.support.logins import new_admin
from tests.support.waiting import eventually

PUSH = {"repository_id": "74", "ref": "refs/heads/main", "event_name": "push"}
JOBS = "/openapi/v1/jobs"


@pytest.fixture
def gate_settings():
    return {"public_url": GATE}


@pytest.fixture
def issuer(clock):
    with Issuer(lambda: clock().timestamp()) as issuer:
        yield issuer


@pytest.fixture
def trust(gate, apply, issuer):
    apply('[jobs.deploy]\ncommand = "true"\n[jobs.other]\ncommand = "true"')

    def trust(name="shop", claims=None, **options):
        claims = claims or {"repository_id": 74, "ref": "refs/heads/main"}
        options = {"scopes": ["jobs:trigger", "jobs:read"], "jobs": "deploy"} | options
        return gate.trusts.create(name, issuer=issuer.url, github=True, claims=claims, **options)

    return trust


def exchange(http, token, **fields):
    return http.post("/api/v1/auth/exchange", json={"token": token, **fields})


def bearer(http, token, **fields):
    answer = exchange(http, token, **fields)
    assert answer.status_code == 200, answer.text
    return {"Authorization": f"Bearer {answer.json()['data']['token']}"}


def start(http, headers, job="deploy", key="release-1"):
    return http.post(f"{JOBS}/{job}/executions", headers=headers | {"Idempotency-Key": key})


def test_an_id_token_starts_the_granted_job_for_fifteen_minutes(gate, http, trust, issuer, clock):
    trust()
    headers = bearer(http, issuer.token(**PUSH, run_id="99"))
    started = start(http, headers).json()["data"]
    assert (started["cause"], started["triggerType"]) == ("trust", "OPEN_API")
    assert start(http, bearer(http, issuer.token(**PUSH))).json()["data"]["id"] == started["id"]
    assert start(http, headers, "other").status_code == 403
    assert gate.tokens.list() == []
    assert [(each.kind, each.name) for each in gate.access.who("deploy")] == [("trust", "shop")]
    assert gate.access.who("other") == []
    first = [event for event in gate.audit.list() if event.action == "trust.exchange"][-1]
    assert (first.actor, first.after["run_id"]) == ("service:shop", "99")
    clock.advance("899s")
    assert http.get(JOBS, headers=headers).status_code == 200
    clock.advance("1s")
    assert http.get(JOBS, headers=headers).status_code == 401


def test_what_is_wrong_with_a_token_gets_one_401_and_stores_nothing(
    gate, http, trust, issuer, clock, caplog
):
    trust()
    caplog.set_level("INFO")
    now, events, good = clock().timestamp(), gate.audit.list(), issuer.token(**PUSH)
    head, _, signature = good.split(".")
    stranger = new_key("first")

    def changed(**claims):
        return issuer.token(**PUSH | claims)

    for reason, token in [
        ("signature", issuer.forged("none", **PUSH)),
        ("malformed", issuer.forged("none", **PUSH)[:-2]),
        ("signature", issuer.forged("HS256", **PUSH)),
        ("signature", issuer.token(stranger, **PUSH)),
        ("signature", issuer.token(stranger, {"jwk": stranger.as_dict(private=False)}, **PUSH)),
        ("signature", issuer.token(stranger, {"jku": f"{issuer.url}/elsewhere"}, **PUSH)),
        ("signature", f"{head}.{changed(sub='8').split('.')[1]}.{signature}"),
        ("signature", f"{encoded({'alg': [], 'kid': {}})}.{good.partition('.')[2]}"),
        ("no_exp", changed(exp=None)),
        ("no_exp", changed(exp="never")),
        ("expired", changed(exp=now - 30)),
        ("expired", changed(exp=float("nan"))),
        ("expired", changed(exp=float("inf"))),
        ("early", changed(nbf=now + 31)),
        ("audience", changed(aud=[GATE, "https://other.example.com"])),
        ("audience", changed(aud="https://github.com/shop")),
        ("audience", changed(aud=None)),
        ("no_trust", changed(iss=f"{issuer.url}/elsewhere")),
        ("claim:repository_id", changed(repository_id="75")),
        ("claim:repository_id", changed(repository_id=None)),
        ("claim:ref", changed(ref="refs/heads/main2")),
        ("claim:event_name", changed(event_name="pull_request")),
        ("claim:event_name", changed(event_name="pull_request_target")),
        ("claim:pipeline_source", changed(pipeline_source="merge_request_event")),
        ("malformed", changed(iss="\0")),
        ("malformed", f"{head}.{encoded([])}.{signature}"),
        ("malformed", changed(padding="x" * 32768)),
        ("malformed", ""),
    ]:
        caplog.clear()
        answer = exchange(http, token)
        assert answer.status_code == 401, reason
        assert answer.json()["detail"] == "The token is missing or not valid."
        assert reason in caplog.text
        assert signature not in caplog.text
    assert gate.audit.list() == events
    assert issuer.requests == [DISCOVERY, "/keys"]
    assert exchange(http, changed(aud=[GATE])).status_code == 200


def test_a_pull_request_matches_where_its_event_is_named(http, trust, issuer):
    trust(claims={"repository_id": "74", "event_name": ["push", "pull_request"]})
    for event, status in ("pull_request", 200), ("push", 200), ("pull_request_target", 401):
        assert exchange(http, issuer.token(**PUSH | {"event_name": event})).status_code == status


def test_revoking_ends_the_tokens_and_a_held_request(gate, runtime, http, trust, issuer):
    trust()
    headers = bearer(http, issuer.token(**PUSH))
    held = f"/openapi/v1/executions/{start(http, headers).json()['data']['id']}/outcome?wait=30"
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(http.get, held, headers=headers)
        eventually(lambda: len(runtime.held_requests) or waiting.done())
        assert not waiting.done(), waiting.result().text
        gate.trusts.revoke("shop")
        assert waiting.result().status_code == 401
    assert exchange(http, issuer.token(**PUSH)).status_code == 401
    trust()
    assert http.get(JOBS, headers=headers).status_code == 401


def test_tokens_share_the_limits_and_addresses_of_their_trust(http, trust, issuer):
    trust(trigger_limit=1, read_limit=2)
    first, second = (bearer(http, issuer.token(**PUSH)) for _ in range(2))
    assert start(http, first).status_code == 202
    assert start(http, second, key="release-2").status_code == 429
    assert exchange(http, issuer.token(**PUSH)).status_code == 429
    trust("far", allow_ips="192.0.2.0/24")
    assert exchange(http, issuer.token(**PUSH), trust="far").status_code == 401


def test_expired_tokens_are_purged(runtime, http, trust, issuer, clock):
    trust()
    bearer(http, issuer.token(**PUSH))
    assert retention.purge(runtime.store, runtime.blobs, runtime.policy) == 0
    clock.advance("16m")
    assert retention.purge(runtime.store, runtime.blobs, runtime.policy) == 1


def test_several_matches_need_a_name_and_pinned_keys_open_only_their_trust(
    home, database, http, trust, issuer, tmp_path
):
    trust()
    own = new_key()
    (tmp_path / "keys").write_text(json.dumps({"keys": [own.as_dict(private=False)]}), "utf-8-sig")
    with Gate(Runtime(Setup(home, "acme", {"database": database}, environ={})).open()) as acme:
        terms = {"issuer": issuer.url, "claims": {"sub": "7"}, "scopes": "metrics:read"}
        acme.trusts.create("pinned", jwks=tmp_path / "keys", **terms)
        assert start(http, bearer(http, issuer.token(**PUSH))).status_code == 202
        assert start(http, bearer(http, issuer.token(own, **PUSH))).status_code == 403
        assert exchange(http, issuer.token(own, **PUSH), trust="shop").status_code == 401
        acme.trusts.create("shop", **terms)
    assert exchange(http, issuer.token(**PUSH)).status_code == 400
    assert exchange(http, issuer.token(**PUSH), trust="shop").status_code == 400
    named = bearer(http, issuer.token(**PUSH), tenant="default", trust="shop")
    assert http.get(JOBS, headers=named).status_code == 200


def test_keys_are_fetched_once_a_minute_and_expire(http, trust, issuer, clock):
    trust()
    bearer(http, issuer.token(**PUSH))
    old, issuer.key = issuer.key, new_key()
    clock.advance("59s")
    assert (exchange(http, issuer.token(**PUSH)).status_code, issuer.fetches) == (401, 1)
    clock.advance("1s")
    assert (exchange(http, issuer.token(**PUSH)).status_code, issuer.fetches) == (200, 2)
    assert exchange(http, issuer.token(old, **PUSH)).status_code == 401

    issuer.answers[DISCOVERY] = 500, {}
    clock.advance("14m")
    assert exchange(http, issuer.token(old, **PUSH)).status_code == 503
    assert exchange(http, issuer.token(**PUSH)).status_code == 200
    clock.advance("1m")
    assert {exchange(http, issuer.token(**PUSH)).status_code for _ in range(3)} == {503}
    assert issuer.fetches == 4


def test_an_issuer_that_answers_wrongly_gives_503(http, trust, issuer, clock):
    trust()
    for answers, metadata in [
        ({DISCOVERY: (302, b"", ("Location", "/elsewhere"))}, {}),
        ({DISCOVERY: (200, b"<html>")}, {}),
        ({DISCOVERY: (200, [])}, {}),
        ({"/keys": (200, issuer.jwks | {"padding": "x" * 300_000})}, {}),
        ({"/keys": (200, {"keys": [{"kty": "oct", "k": "AAAA"}, {"kty": "RSA"}, 1]})}, {}),
        ({}, {"issuer": f"{issuer.url}/"}),
        ({}, {"jwks_uri": None}),
    ]:
        issuer.answers, issuer.metadata = answers, metadata
        assert exchange(http, issuer.token(**PUSH)).status_code == 503, (answers.keys(), metadata)
        clock.advance("1m")
    issuer.metadata = {}
    assert exchange(http, issuer.token(**PUSH)).status_code == 200
    assert set(issuer.requests) == {DISCOVERY, "/keys"}


def test_callers_share_one_fetch_and_a_hanging_issuer_stalls_no_other(gate, http, trust, issuer):
    trust()
    issuer.awake.clear()
    with ThreadPoolExecutor(20) as pool, Issuer(issuer.seconds) as healthy:
        gate.trusts.create("b", issuer=healthy.url, claims={"sub": "7"}, scopes="metrics:read")
        waiting = [pool.submit(exchange, http, issuer.token(**PUSH)) for _ in range(20)]
        eventually(lambda: issuer.fetches)
        assert http.get("/metrics", headers=bearer(http, healthy.token())).status_code == 200
        assert {each.result().status_code for each in waiting} == {503}
    assert issuer.fetches == 1


def test_an_admin_lists_and_revokes(gate, http, trust):
    first, second = trust("<b>shop"), trust("site")
    csrf = new_admin(gate, http)
    listed = http.get("/api/v1/admin/trusts").json()["data"]["records"]
    assert listed[0]["claims"] == {"repository_id": ["74"], "ref": ["refs/heads/main"]}
    assert "&lt;b&gt;shop" in http.get("/tasks/trusts").text
    http.post(f"/api/v1/admin/trusts/{first.id}/revoke", headers={"X-CSRF-Token": csrf})
    http.post(f"/tasks/trusts/{second.id}/revoke", data={"csrf_token": csrf})
    assert [each.status for each in gate.trusts.list()] == ["REVOKED", "REVOKED"]


@pytest.mark.filterwarnings("error")
def test_an_ed25519_signature_is_accepted_under_both_of_its_names(http, trust, issuer):
    trust()
    issuer.key = jwk.OKPKey.generate_key("Ed25519", {"kid": "first"})
    with pytest.warns(SecurityWarning):
        tokens = [issuer.token(header={"alg": alg}, **PUSH) for alg in ("EdDSA", "Ed25519")]
    assert [exchange(http, token).status_code for token in tokens] == [200, 200]


def test_the_log_names_the_cause_and_subject_of_a_refusal(http, trust, issuer, caplog):
    trust()
    caplog.set_level("INFO")
    token = issuer.token(**PUSH, sub="repo:shop/site", aud=[GATE, "another"], azp=GATE)
    assert exchange(http, token).status_code == 401
    facts = f'"refused":"audience","issuer":"{issuer.url}","subject":"repo:shop/site"'
    eventually(lambda: facts in caplog.text)
    assert not any(part in caplog.text for part in token.split("."))
