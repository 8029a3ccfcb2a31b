"""The service door, as a caller meets it."""

import json
import logging
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.testclient import TestClient

from oncegate import Gate
from oncegate.domain.errors import Unavailable
from oncegate.entrypoints.runtime import Runtime, Setup
from oncegate.entrypoints.store_source import StoreSource

JOBS = "/openapi/v1/jobs"
EXECUTIONS = "/openapi/v1/executions"
SCOPES = ["jobs:read", "jobs:trigger", "executions:read"]
JSON = {"Content-Type": "application/json"}


@pytest.fixture(autouse=True)
def jobs(apply):
    apply("""
        [jobs.report]
        group = "finance"
        command = "echo printed-by-$TARGET; exit 3"
        env = { TARGET = "hidden-target" }
        params.n = { type = "integer" }
        params.note = { type = "string", pattern = "[a-z-]*" }

        [jobs.shared]
        group = "finance"
        command = ["echo", "for all"]
        share_output = true

        [jobs.other]
        command = ["true"]
    """)


@pytest.fixture
def issued(gate):
    return gate.tokens.create("ci", scopes=SCOPES, groups=["finance"])


@pytest.fixture
def caller(http, issued):
    http.headers.update(bearer(issued.token))
    return http


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def trigger(client, job="report", key="order-0001", headers=(), query="", **request):
    headers = {"Idempotency-Key": key, **dict(headers)}
    return client.post(f"{JOBS}/{job}/executions{query}", headers=headers, **request)


def verdict(response):
    body = response.json()
    assert body["code"] == response.status_code
    return response.status_code, body["message"]


def run_what_waits(runtime):
    StoreSource(runtime).executor().run(until_idle=True)


def test_a_trigger_is_accepted_once_and_then_replayed(caller, gate, runtime):
    first = trigger(caller, json={"params": {"n": 1, "note": "a"}})
    run_what_waits(runtime)
    again = trigger(caller, key='"order-0001"', json={"params": {"note": "a", "n": 1.0}})

    execution = first.json()["data"]
    assert (first.status_code, execution["status"]) == (202, "ACCEPTED")
    assert "Idempotent-Replayed" not in first.headers
    assert (again.status_code, again.headers["Idempotent-Replayed"]) == (200, "true")
    assert again.json()["data"] == caller.get(first.headers["Location"]).json()["data"]
    assert again.json()["data"]["status"] == "FAILED"
    assert [each.id for each in gate.executions.list()] == [execution["id"]]
    [event] = gate.audit.list(actor="ci")
    assert (event.address, event.request_id) == ("127.0.0.1", first.headers["X-Request-Id"])


def test_a_retry_replays_after_rotation_and_after_the_job_is_disabled(caller, gate, issued):
    first = trigger(caller).json()["data"]["id"]
    successor = bearer(gate.tokens.rotate(issued.key_id).token)
    gate.jobs.disable("report")

    assert verdict(trigger(caller)) == (401, "invalid_token")
    assert trigger(caller, headers=successor).json()["data"]["id"] == first
    assert verdict(trigger(caller, key="order-0002", headers=successor))[1] == "job_not_triggerable"


def test_one_key_with_other_parameters_is_refused(caller):
    trigger(caller, json={"params": {"n": 1}})
    assert verdict(trigger(caller, json={"params": {"n": 2}})) == (422, "idempotency_key_reused")


def test_every_bad_token_gets_the_same_answer(http, gate, clock, issued):
    expired = gate.tokens.create("old", scopes=SCOPES, jobs=["report"], expires="1h")
    revoked = gate.tokens.create("gone", scopes=SCOPES, jobs=["report"])
    elsewhere = gate.tokens.create("far", scopes=SCOPES, jobs=["report"], allow_ips="192.0.2.0/24")
    gate.tokens.revoke(revoked.key_id)
    clock.advance("1h")
    good = f"Bearer {issued.token}".encode()
    attempts = [
        [b"Bearer"],
        [b"Bearer nonsense"],
        [good[:-1] + b"\xe9"],
        [good + b"A"],
        [good, good],
        [f"Bearer fja_{'A' * 22}_{'A' * 43}".encode()],
        [f"Bearer fja_{issued.key_id}_{'A' * 43}".encode()],
        *([f"Bearer {each.token}".encode()] for each in (expired, revoked, elsewhere)),
    ]

    answers = set()
    for values in attempts:
        headers = [(b"authorization", value) for value in values] + [(b"content-type", b"x/y")]
        response = http.post(f"{JOBS}/report/executions", headers=headers, content=b"{")
        body = json.dumps(response.json() | {"timestamp": 0})
        answers.add((response.status_code, response.headers["WWW-Authenticate"], body))

    [(status, challenge, body)] = answers
    assert (status, challenge) == (401, 'Bearer error="invalid_token"')
    for values in [], [b""], [b"Basic " + issued.token.encode()]:  # RFC 6750 wants no error here.
        response = http.get(JOBS, headers=[(b"authorization", value) for value in values])
        assert json.dumps(response.json() | {"timestamp": 0}) == body
        assert response.headers["WWW-Authenticate"] == 'Bearer realm="oncegate"'
    assert http.get(JOBS, headers=bearer(issued.token)).status_code == 200


def test_outside_the_grant_is_403_and_missing_is_404(caller, gate, home, clock):
    foreign = gate.trigger("other").id
    with Gate(Runtime(Setup(home, "acme", environ={}, clock=clock)).open()) as acme:
        acme.job("theirs", group="finance")(lambda: None)
        theirs = acme.trigger("theirs")

    assert verdict(caller.get(f"{JOBS}/other")) == (403, "job_access_denied")
    assert verdict(trigger(caller, "other", key="bad")) == (403, "job_access_denied")
    assert verdict(caller.get(f"{EXECUTIONS}/{foreign}")) == (403, "execution_access_denied")
    for job in ("nothing", "theirs", theirs.job_id, 2**63, "9" * 5000, "%00", "%FF"):
        assert verdict(caller.get(f"{JOBS}/{job}")) == (404, "job_not_found")
        assert verdict(trigger(caller, job)) == (404, "job_not_found")
    for execution in (theirs.id, "nothing", "%00"):
        assert verdict(caller.get(f"{EXECUTIONS}/{execution}")) == (404, "execution_not_found")


def test_a_scope_opens_only_its_own_routes(http, gate):
    execution = gate.trigger("report").id
    routes = {
        ("GET", JOBS): "jobs:read",
        ("GET", f"{JOBS}/report"): "jobs:read",
        ("POST", f"{JOBS}/report/executions"): "jobs:trigger",
        ("POST", f"{EXECUTIONS}/{execution}/cancel"): "jobs:trigger",
        ("GET", f"{EXECUTIONS}/{execution}"): "executions:read",
    }
    for scope in SCOPES:
        headers = bearer(gate.tokens.create("one", scopes=[scope], jobs=["report"]).token)
        for (method, path), needed in routes.items():
            code = http.request(method, path, headers=headers).json()["message"]
            assert (code == "insufficient_scope") == (scope != needed)


def test_the_list_holds_only_granted_jobs_a_page_at_a_time(caller):
    pages = [
        caller.get(JOBS, params={"pageSize": 1, "pageNum": n}).json()["data"] for n in (1, 2, 3)
    ]

    assert [[job["jobName"] for job in page["records"]] for page in pages] == [
        ["report"],
        ["shared"],
        [],
    ]
    assert {(page["total"], page["pages"]) for page in pages} == {(2, 2)}
    job = pages[0]["records"][0]
    assert caller.get(f"{JOBS}/{job['id']}").json()["data"] == job
    for query in ("pageSize=101", "pageNum=0", f"pageNum={2**63}", "pageSize=many"):
        assert verdict(caller.get(f"{JOBS}?{query}")) == (400, "invalid_request")


def test_no_answer_holds_a_target_a_parameter_output_or_error_text(caller, runtime, gate):
    sent = {"params": {"note": "hidden-param"}}
    first = trigger(caller, json=sent)
    run_what_waits(runtime)
    answers = [
        first,
        trigger(caller, json=sent, query="?wait=1"),
        trigger(caller, key="order-0002", json={"params": {"note": "hidden-param!"}}),
        *map(caller.get, (first.headers["Location"], JOBS, f"{JOBS}/report")),
    ]

    assert "printed-by-hidden-target" in gate.executions.output(first.json()["data"]["id"])
    for response in answers:
        assert not re.search("hidden|echo|printed|exit|output|reason", response.text, re.I)


def test_output_is_shown_where_the_job_shares_it(caller, runtime):
    location = trigger(caller, "shared").headers["Location"]
    run_what_waits(runtime)
    assert caller.get(location).json()["data"]["output"] == "for all\n"


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        ({"key": "short"}, (400, "invalid_idempotency_key")),
        ({"key": "k" * 129}, (400, "invalid_idempotency_key")),
        ({"key": "has a space"}, (400, "invalid_idempotency_key")),
        ({"key": '"half-quoted'}, (400, "invalid_idempotency_key")),
        ({"query": "?wait=51"}, (400, "invalid_request")),
        ({"query": "?wait=nan"}, (400, "invalid_request")),
        ({"json": {"command": "id"}}, (400, "invalid_request")),
        ({"json": []}, (400, "invalid_request")),
        ({"json": {"params": []}}, (400, "invalid_request")),
        ({"json": {"params": {"n": "1"}}}, (400, "invalid_params")),
        ({"json": {"params": {"n": True}}}, (400, "invalid_params")),
        ({"json": {"params": {"m": 1}}}, (400, "invalid_params")),
        ({"json": {"params": {"note": "\0"}}}, (400, "invalid_params")),
        ({"content": b'{"params": {"n": 1e999}}', "headers": JSON}, (400, "invalid_params")),
        ({"content": b'{"params": {"n": NaN}}', "headers": JSON}, (400, "invalid_request")),
        (
            {"content": b'{"params": {"note": "\\ud800"}}', "headers": JSON},
            (400, "invalid_request"),
        ),
        ({"content": b'{"params": "\xe9"}', "headers": JSON}, (400, "invalid_request")),
        ({"content": b"[" * 30_000, "headers": JSON}, (400, "invalid_request")),
        ({"content": b" " * 65_537, "headers": JSON}, (413, "payload_too_large")),
        ({"content": iter([b" " * 65_537]), "headers": JSON}, (413, "payload_too_large")),
        ({"data": {"params": "x"}}, (415, "unsupported_media_type")),
    ],
)
def test_a_refusal_names_its_cause_and_uses_up_no_key(caller, request_, expected):
    refused = trigger(caller, **request_)

    assert verdict(refused) == expected
    assert refused.json()["detail"].endswith(".")
    assert trigger(caller).status_code == 202


def test_the_limits_of_a_body_are_exact(caller):
    def nested(levels):
        return f'{{"params": {{"n": {"[" * (levels - 2)}{"]" * (levels - 2)}}}}}'

    assert verdict(trigger(caller, content=nested(32), headers=JSON))[1] == "invalid_params"
    assert verdict(trigger(caller, content=nested(33), headers=JSON))[1] == "invalid_request"
    saved_on_windows = b'\xef\xbb\xbf{"params": {"n": 1}}\r\n'.ljust(65_536)
    assert trigger(caller, content=saved_on_windows, headers=JSON).status_code == 202


def test_a_first_attempt_by_hand_is_told_what_to_send(caller):
    assert "Idempotency-Key header" in caller.post(f"{JOBS}/report/executions").json()["detail"]
    assert "takes only params" in trigger(caller, json={"n": 1}).json()["detail"]


def test_a_missing_or_repeated_key_is_refused(caller):
    for keys in ([], ["order-0001", "order-0001"]):
        headers = [("Idempotency-Key", key) for key in keys]
        response = caller.post(f"{JOBS}/report/executions", headers=headers)
        assert verdict(response) == (400, "invalid_idempotency_key")


@pytest.mark.parametrize("gate_settings", [{"trigger_limit": 2}])
def test_the_rate_limit_counts_replays_and_says_when_to_return(caller, clock, gate):
    assert [trigger(caller).status_code for _ in range(2)] == [202, 200]
    clock.advance("15s")
    refused = trigger(caller, key="order-0002")

    assert verdict(refused) == (429, "rate_limit_exceeded")
    assert caller.get(JOBS).status_code == 200
    roomy = gate.tokens.create("ci", scopes=SCOPES, jobs=["report"], trigger_limit=3)
    assert [trigger(caller, headers=bearer(roomy.token)).status_code for _ in range(4)][2:] == [
        200,
        429,
    ]
    clock.advance(f"{int(refused.headers['Retry-After']) - 1}s")
    assert trigger(caller, key="order-0002").status_code == 429
    clock.advance("1s")
    assert trigger(caller, key="order-0002").status_code == 202


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (Unavailable("inner detail"), (503, "service_unavailable")),
        (RuntimeError("inner detail"), (500, "internal_error")),
    ],
)
def test_a_failing_limiter_lets_nothing_through(caller, runtime, gate, error, expected):
    class Broken:
        async def hit_async(self, quota):
            raise error

    runtime.limiter = Broken()
    refused = trigger(caller)

    assert verdict(refused) == expected
    assert "inner" not in refused.text
    assert gate.executions.list() == []
    assert caller.get("/readyz").status_code == expected[0]
    assert caller.get("/healthz").status_code == 200


def test_a_failing_store_gives_503_and_no_execution(caller, runtime, gate):
    with runtime.store.exclusive() as connection:
        connection.exec_driver_sql("ALTER TABLE audit RENAME TO mislaid")
    refused = trigger(caller)
    with runtime.store.exclusive() as connection:
        connection.exec_driver_sql("ALTER TABLE mislaid RENAME TO audit")

    assert verdict(refused) == (503, "service_unavailable")
    assert "audit" not in refused.text
    assert gate.executions.list() == []
    assert trigger(caller).status_code == 202


@pytest.fixture
def held(caller, runtime):
    """Make a request, and return its future once the server is holding it."""
    holding, subscribe = threading.Event(), runtime.store.subscribe

    def announce(*arguments):
        holding.set()
        return subscribe(*arguments)

    def start(path):
        future = pool.submit(caller.get, path)
        assert holding.wait(30)
        return future

    runtime.store.subscribe = announce
    with ThreadPoolExecutor() as pool:
        yield start


def test_wait_holds_the_answer_until_the_end(caller, runtime, held):
    location = trigger(caller, "shared").headers["Location"]
    assert caller.get(f"{location}?wait=0.05").json()["data"]["status"] == "ACCEPTED"
    waiting = held(f"{location}?wait=50")
    run_what_waits(runtime)
    assert waiting.result().json()["data"]["status"] == "SUCCESS"


def test_a_held_request_releases_nothing_after_a_revocation(caller, runtime, gate, issued, held):
    waiting = held(trigger(caller, "shared").headers["Location"] + "?wait=50")
    gate.tokens.revoke(issued.key_id)
    run_what_waits(runtime)
    assert verdict(waiting.result()) == (401, "invalid_token")


def test_an_account_cancels_only_its_own(caller, gate):
    own, manual = trigger(caller).json()["data"]["id"], gate.trigger("report").id

    assert caller.post(f"{EXECUTIONS}/{own}/cancel").json()["data"]["status"] == "CANCELLED"
    assert verdict(caller.post(f"{EXECUTIONS}/{manual}/cancel"))[1] == "execution_access_denied"


@pytest.mark.parametrize(
    ("gate_settings", "forwarded", "status"),
    [
        ({}, "192.0.2.7", 401),
        ({"trusted_proxies": "127.0.0.1"}, "192.0.2.7", 200),
        ({"trusted_proxies": "127.0.0.1"}, "::ffff:192.0.2.7", 200),
        ({"trusted_proxies": "127.0.0.1"}, "192.0.2.7, 198.51.100.1", 401),
        ({"trusted_proxies": "127.0.0.1"}, "192.0.2.7, unknown", 401),
        ({"trusted_proxies": "127.0.0.1"}, "192.0.2.7:50123, 127.0.0.1:443", 200),
        ({"trusted_proxies": "127.0.0.1"}, "[::ffff:192.0.2.7]:50123", 200),
        ({"trusted_proxies": "127.0.0.1"}, "[::ffff:192.0.2.7]", 200),
        ({"trusted_proxies": "127.0.0.1"}, "192.0.2.7:http", 401),
        ({"trusted_proxies": "127.0.0.1, 198.51.100.0/24"}, "x, 192.0.2.7, 198.51.100.1", 200),
    ],
)
def test_forwarded_addresses_count_only_from_trusted_proxies(http, gate, forwarded, status):
    issued = gate.tokens.create("far", scopes=SCOPES, jobs=["report"], allow_ips="192.0.2.0/24")
    headers = bearer(issued.token) | {"X-Forwarded-For": forwarded}
    assert http.get(JOBS, headers=headers).status_code == status


def test_mounted_it_stays_below_its_path_and_wants_tls_from_afar(gate, issued):
    host = Starlette(routes=[Mount("/gate", gate.app)])
    afar = {"client": ("192.0.2.7", 1), "headers": bearer(issued.token)}  # no socket is opened
    plain = TestClient(host, "http://host/gate", **afar)
    secure = TestClient(host, "https://host/gate", **afar)

    assert verdict(trigger(plain, headers={"X-Forwarded-Proto": "https"})) == (403, "tls_required")
    assert trigger(secure).headers["Location"].startswith(f"/gate{EXECUTIONS}/")


def test_unknown_routes_and_methods_answer_in_the_envelope(http):
    for path in (f"{JOBS}/", "/nothing", "/a%0Ab"):
        assert verdict(http.get(path)) == (404, "not_found")
    refused = http.delete(JOBS)
    assert (*verdict(refused), refused.headers["Allow"]) == (405, "method_not_allowed", "GET, HEAD")


def test_the_log_holds_ids_and_nothing_that_was_sent(caller, issued, caplog):
    with caplog.at_level(logging.INFO, "oncegate"):
        accepted = trigger(caller, query="?q=hidden", json={"params": {"note": "hidden"}})
        caller.get(f"/hidden/{issued.token}")

    lines = [record.getMessage() for record in caplog.records if record.name == "oncegate"]
    first = json.loads(lines[0])
    assert (first["key"], first["request"]) == (issued.key_id, accepted.headers["X-Request-Id"])
    assert (first["execution"], first["status"]) == (accepted.json()["data"]["id"], 202)
    assert len(lines) == 2
    assert not re.search(f"hidden|order-0001|{issued.token[-43:]}", "".join(lines))


def test_spaces_after_bearer_and_a_missing_scope_are_as_rfc_6750_says(http, gate, issued):
    assert http.get(JOBS, headers={"Authorization": f"bearer   {issued.token}"}).status_code == 200
    refused = http.get("/metrics", headers=bearer(issued.token))
    assert refused.status_code == 403
    assert refused.headers["WWW-Authenticate"] == 'Bearer error="insufficient_scope"'


@pytest.mark.parametrize("gate_settings", [{"trusted_proxies": "127.0.0.1"}])
def test_a_hop_with_a_port_or_that_cannot_be_read_needs_tls(gate, http, issued):
    for hop, status in {"127.0.0.1:9": 200, "192.0.2.7:9": 403, "unknown": 403, "": 403}.items():
        headers = bearer(issued.token) | {"X-Forwarded-For": hop, "X-Forwarded-Proto": "http"}
        assert http.get(JOBS, headers=headers).status_code == status, hop
        # A host's own server may have put the hop in the peer's place.
        assert (
            TestClient(gate.app, client=(hop, 0)).get(JOBS, headers=headers).status_code == status
        )
