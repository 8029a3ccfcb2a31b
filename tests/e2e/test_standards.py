"""What a proxy, RFC 6750 and Standard Webhooks expect, of one real server."""

import base64
from types import SimpleNamespace

import httpx2
import pytest

from oncegate import Gate
from tests.support import processes
from tests.support.hosts import bearer, refusal
from tests.support.logins import device_headers, post_login
from tests.support.receiver import Receiver
from tests.support.waiting import eventually

JOBS = "/openapi/v1/jobs"
SETTINGS = {
    "ONCEGATE_TRUSTED_PROXIES": "127.0.0.1",
    "HOOK_SECRET": "whsec_" + base64.b64encode(b"a signing key for tests only").decode(),
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("standards")
    with Gate.create(folder / "home") as gate, Receiver(410) as gone:
        (folder / "jobs.toml").write_text(f"""
            [jobs.report]
            command = "true"
            notify = [{{ url = "{gone.url}", secret_env = "HOOK_SECRET" }}]
        """)
        gate.jobs.apply(folder / "jobs.toml")
        with (
            processes.serve(folder / "home", env=SETTINGS) as server,
            httpx2.Client(base_url=server.url, timeout=60) as http,
        ):
            yield SimpleNamespace(gate=gate, http=http, gone=gone)


def token(site, **terms):
    return site.gate.tokens.create("ci", scopes="jobs:read", jobs="report", **terms)


def forwarded(hop, scheme="https"):
    return {"X-Forwarded-For": hop, "X-Forwarded-Proto": scheme}


def test_a_forwarded_address_may_have_a_port(site):
    far = bearer(token(site, allow_ips="192.0.2.7"))
    for hop, status in {"192.0.2.7:50123": 200, "192.0.2.8:50123": 401, "unknown": 401}.items():
        assert site.http.get(JOBS, headers=far | forwarded(hop)).status_code == status, hop


def test_a_hop_with_a_port_or_that_cannot_be_read_needs_tls(site):
    anywhere = bearer(token(site))
    for hop in "192.0.2.7:50123", "unknown":
        answer = site.http.get(JOBS, headers=anywhere | forwarded(hop, "http"))
        assert refusal(answer) == (403, "tls_required")
    assert site.http.get(JOBS, headers=anywhere | forwarded("127.0.0.1:9", "http")).is_success


def test_logins_are_throttled_by_address_whatever_the_port(site):
    def login(hop):
        return post_login(site.http, "eve", headers={"X-Forwarded-For": hop}).status_code

    assert [login(f"192.0.2.7:{50000 + n}") for n in range(11)] == [401] * 10 + [429]
    assert login("192.0.2.8:50000") == 401


def test_spaces_after_bearer_pass_only_at_the_service_door(site):
    spaced = {"Authorization": f"Bearer  {token(site).token}"}
    assert site.http.get(JOBS, headers=spaced).status_code == 200
    till = site.gate.devices.issue("till")
    exact, spaced = device_headers(till), {"Authorization": f"Bearer  {till.secret}"}
    assert site.http.get("/api/v1/device/me", headers=exact).status_code == 200
    assert site.http.get("/api/v1/device/me", headers=exact | spaced).status_code == 401


def test_each_refusal_has_its_challenge(site):
    for headers, status, challenge in [
        ({}, 401, 'Bearer realm="oncegate"'),
        ({"Authorization": "Bearer nonsense"}, 401, 'Bearer error="invalid_token"'),
        (bearer(token(site)), 403, 'Bearer error="insufficient_scope"'),
    ]:
        answer = site.http.get("/metrics", headers=headers)
        assert (answer.status_code, answer.headers["WWW-Authenticate"]) == (status, challenge)


def test_a_receiver_that_answers_410_is_not_tried_again(site):
    def tries():
        started = site.gate.trigger("report")

        def failed():
            deliveries = site.gate.executions.show(started.id).deliveries
            return [each.attempts for each in deliveries if each.status == "FAILED"]

        return eventually(failed)

    assert (tries(), tries(), len(site.gone.requests)) == ([1], [0], 1)
