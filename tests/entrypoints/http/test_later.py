"""`runAt` and `delay`, and what shows why an execution waits."""

import hashlib
from datetime import timedelta, timezone

import pytest

from oncegate import Client
from oncegate.domain.errors import KeyReused
from oncegate.domain.runs.idempotency import TriggerRequest
from oncegate.usecases.workers import workers
from tests.support.driver import WORKER, Driver
from tests.support.pages import Visitor
from tests.support.wire import listening

HOUR = timedelta(hours=1)


@pytest.fixture
def token(gate, apply):
    apply('[pools]\ndb = 1\n[jobs.report]\ncommand = "true"\npool = "db"\nidempotency_ttl = "1m"')
    return gate.tokens.create("ci", scopes="jobs:trigger", jobs="report").token


@pytest.fixture(params=["service", "admin"])
def post(request, gate, http, token):
    if request.param == "service":
        root, headers = "/openapi/v1", {"Authorization": f"Bearer {token}"}
    else:
        root, headers = "/api/v1/admin", {"X-CSRF-Token": Visitor(gate, http).csrf}
    headers["Idempotency-Key"] = "order-0001"
    return lambda **body: http.post(f"{root}/jobs/report/executions", json=body, headers=headers)


def test_a_repeated_delay_replays_until_its_key_expires_after_the_run(post, clock, runtime):
    driver, first = Driver(runtime), post(delay="1h")
    assert (first.status_code, first.json()["data"]["waitingFor"]) == (202, "time")
    clock.advance("59m")
    assert (post(delay="60m").status_code, driver.claim()) == (200, [])
    for other in {}, {"delay": "1m"}, {"runAt": (clock.now + HOUR / 60).isoformat()}:
        assert post(**other).json()["message"] == "idempotency_key_reused"
    clock.advance("1m")
    driver.finish(*driver.claim())
    assert post(delay="1h").json()["data"]["status"] == "SUCCESS"
    clock.advance("1m")
    assert post(delay="1h").status_code == 202


@pytest.mark.parametrize("past", ["2001-01-01", "0001-01-01T00:00:00+23:00"])
def test_a_time_in_the_past_runs_now(post, past):
    assert post(runAt=past).json()["data"]["waitingFor"] == "worker"


def test_a_wrong_time_starts_nothing(post, gate):
    for body, cause in [
        ({"runAt": "tomorrow"}, "is not a time"),
        ({"runAt": 1800000000}, "runAt"),
        ({"runAt": "9999-12-31T23:59:59-23:00"}, "at most 366d ahead"),
        ({"delay": "367d"}, "at most 366d ahead"),
        ({"delay": "10"}, "did you mean '10s'"),
        ({"delay": "1h", "runAt": "2027-01-01"}, "not both"),
    ]:
        answer = post(**body)
        assert (answer.status_code, cause in answer.json()["detail"]) == (400, True), answer.text
    assert gate.executions.list() == []


def test_a_request_with_no_time_keeps_the_fingerprint_that_was_released():
    assert TriggerRequest.of("report", {"n": 1}, None).fingerprint == (
        hashlib.sha256(b'{"n":1}').digest()
    )


def test_the_client_sends_a_time_or_a_delay(gate, token, clock):
    time = clock.now + HOUR
    with listening(gate.app) as url, Client(url, token) as client:
        timed = client.trigger("report", key="order-0001", run_at=time)
        elsewhere = time.astimezone(timezone(8 * HOUR))
        assert client.trigger("report", key="order-0001", run_at=elsewhere).id == timed.id
        with pytest.raises(KeyReused):
            client.trigger("report", key="order-0001", delay=HOUR)
        client.trigger("report", delay=HOUR)
    assert [each.run_at for each in gate.executions.list()] == [time, time]


def test_admins_see_workers_pools_and_why_a_run_waits(gate, http, token, runtime, clock):
    ada, driver = Visitor(gate, http), Driver(runtime)
    driver.write(workers.report, WORKER, "1.2", 8)
    driver.running()
    waiting = driver.run()
    assert "1.2" in (text := ada.get("/tasks/workers").text())
    assert "1 / 8" in text
    assert "db jobs.toml 1 / 1 report \N{MULTIPLICATION SIGN} 1 1" in text
    assert "Waiting for its pool" in ada.get("/tasks/executions").text()
    assert "in the pool 'db'" in ada.get(f"/tasks/executions/{waiting.id}").text(id="wait")
    [pool] = http.get("/api/v1/admin/pools").json()["data"]["records"]
    assert pool == {"name": "db", "source": "jobs.toml", "size": 1, "inUse": 1, "waiting": 1}
    assert http.get("/api/v1/admin/workers").json()["data"]["total"] == 1
    clock.advance("30s")
    assert http.get("/api/v1/admin/workers").json()["data"]["total"] == 0
