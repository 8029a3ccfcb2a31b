"""Held requests sleep until something concerns them, within a budget."""

import threading
import uuid
from concurrent.futures import ThreadPoolExecutor, as_completed

import pytest

from oncegate.entrypoints import held_requests, waiting
from oncegate.entrypoints.http.core import long_poll
from oncegate.usecases.runs import executions
from oncegate.usecases.workers import device_claims
from tests.support.logins import device_headers
from tests.support.waiting import eventually

pytestmark = pytest.mark.parametrize("database", ["sqlite", "postgres"], indirect=True)


@pytest.fixture(autouse=True)
def jobs(apply, runtime, monkeypatch):
    for module in (waiting, long_poll):  # so only an announcement can end a wait in time
        monkeypatch.setattr(module, "SAFETY_LOOK", 600)
    apply("""
        [jobs.scan]
        device = true
        share_output = true
        [jobs.other]
        device = true
        retries = 1
    """)
    listening = threading.Event()  # when the store starts to listen, it wakes everyone
    runtime.store.subscribe(listening.set, "nothing")
    assert listening.wait(30)


@pytest.fixture
def hold(http, runtime):
    """Send a request, and return its future once it is held."""

    def hold(send):
        before, future = len(runtime.held_requests), threads.submit(send)
        eventually(lambda: len(runtime.held_requests) > before)
        return future

    with ThreadPoolExecutor(16) as threads:
        yield hold
        runtime.stopping = True


@pytest.fixture
def claim(gate, http):
    def claim(job="scan", device=None, wait=50):
        device = device or gate.devices.issue("till", jobs=job)
        headers = device_headers(device) | {"Idempotency-Key": str(uuid.uuid4())}
        return lambda: http.post(f"/api/v1/device/claims?wait={wait}", headers=headers)

    return claim


def spy(monkeypatch, module, name):
    """The list of the threads on which the function has returned."""
    threads, real = [], getattr(module, name)

    def watched(*args):
        result = real(*args)
        threads.append(threading.current_thread().name)
        return result

    monkeypatch.setattr(module, name, watched)
    return threads


def test_one_execution_wakes_one_device_and_not_the_herd(gate, hold, claim, monkeypatch):
    first, *others = [hold(claim()) for _ in range(10)]
    looks = spy(monkeypatch, device_claims, "worth_claiming")
    for _ in range(3):
        gate.trigger("other")
    started = gate.trigger("scan")
    assert first.result(30).json()["data"]["id"] == started.id
    eventually(lambda: len(looks) >= 2)  # the next in line sees whether more is left
    assert len(looks) <= 3
    assert not any(each.done() for each in others)


def test_the_turn_is_passed_on_until_the_work_is_taken(gate, hold, claim):
    held = [hold(claim()) for _ in range(6)]
    started = {gate.trigger("scan").id for _ in held}
    assert {each.result().json()["data"]["id"] for each in as_completed(held, 30)} == started


def test_a_revoked_device_is_told_and_the_next_gets_the_work(gate, hold, claim):
    till = gate.devices.issue("till", jobs="scan")
    revoked, following = hold(claim(device=till)), hold(claim())
    gate.devices.revoke(till.id)
    assert revoked.result(30).status_code == 401
    gate.trigger("scan")
    assert following.result(30).status_code == 200


def test_a_retry_reaches_a_held_claim_with_no_worker(gate, http, hold, claim, clock, monkeypatch):
    till, started = gate.devices.issue("till", jobs="other"), gate.trigger("other")
    assert claim(device=till, wait=0)().status_code == 200
    hold(claim("scan"))
    held = hold(claim("other"))
    real = long_poll.timers.seconds_until_due  # the held clock is hurried, so the timer is too
    monkeypatch.setattr(long_poll.timers, "seconds_until_due", lambda tx: real(tx) and 0.01)
    path, failed = f"/api/v1/device/executions/{started.id}/result", {"status": "FAILED"}
    http.post(path, headers=device_headers(till), json=failed | {"attempt": 1}).raise_for_status()
    clock.advance("1h")
    assert held.result(30).json()["data"]["attempt"] == 2


def test_output_is_read_once_for_the_answer_and_off_the_loop(gate, http, hold, claim, monkeypatch):
    token = gate.tokens.create("ci", scopes="executions:read", jobs="scan").token
    till, started = gate.devices.issue("till", jobs="scan"), gate.trigger("scan")
    reads, bearer = spy(monkeypatch, executions, "_excerpt"), {"Authorization": f"Bearer {token}"}
    url = f"/openapi/v1/executions/{started.id}?wait=50"
    held = [hold(lambda: http.get(url, headers=bearer)) for _ in range(5)]
    claim(device=till)()
    assert reads == []
    result = {"attempt": 1, "status": "SUCCESS", "output": "done"}
    path = f"/api/v1/device/executions/{started.id}/result"
    http.post(path, headers=device_headers(till), json=result)
    assert [each.result(30).json()["data"]["output"] for each in held] == ["done"] * 5
    assert len(reads) == 5
    assert all(thread.startswith("oncegate-read") for thread in reads)


def test_excess_waits_get_503_and_leave_room_for_others(gate, hold, claim, monkeypatch):
    monkeypatch.setattr(held_requests, "places", lambda: 8)
    greedy = gate.devices.issue("greedy", jobs="scan")
    for _ in range(4):
        hold(claim(device=greedy))
    assert claim(device=greedy)().status_code == 503
    hold(claim()), hold(claim())
    assert claim()().status_code == 503  # the tenant has three quarters
    gate.trigger("other")
    assert claim("other")().status_code == 200


def test_stopping_ends_every_held_request(runtime, hold, claim):
    held = [hold(claim()) for _ in range(3)]
    runtime.stopping = True
    assert [each.result(30).status_code for each in held] == [204] * 3
    assert len(runtime.held_requests) == 0
