import asyncio
import uuid

import pytest

from tests.support import asgi
from tests.support.logins import PASSWORD, buyer_headers, device_headers, post_buyer_login
from tests.support.waiting import eventually

API = "/api/v1/device"
KEY = {"Idempotency-Key": "claim-0001"}


@pytest.fixture
def till(gate, apply):
    apply('[jobs.scan]\ndevice = true\nlease = "1m"\nparams.shelf = { type = "integer" }')
    return gate.devices.issue("till", jobs="scan")


@pytest.fixture
def phone(gate, till):
    gate.users.create("bea", role="buyer", password=PASSWORD)
    return gate.devices.issue("phone", kind="paired", jobs="scan")


def test_a_direct_device_names_itself_in_either_header(gate, http, till, clock):
    for name in ("X-Device-ID", "X-CMBuyer-Device-ID"):
        headers = {"Authorization": f"Bearer {till.secret}", name: till.id}
        me = http.get(f"{API}/me", headers=headers).json()["data"]
        assert me == {"deviceId": till.id, "name": "till", "username": None}
    assert eventually(lambda: gate.devices.list()[0].last_seen_at) == clock.now


def test_every_wrong_form_gets_the_same_401_before_a_byte_of_the_body(gate, http, till, phone):
    other, off, gone = (gate.devices.issue(name) for name in "abc")
    gate.devices.disable(off.id), gate.devices.revoke(gone.id)
    auth, name = device_headers(till).items()
    [access] = buyer_headers(http, phone).items()
    secret = till.secret
    bearers = ["", "Bearer", "Bearer ", secret, f"Basic {secret}", f"Bearer  {secret}"]
    bearers += [f"Bearer\t{secret}", f"Bearer {secret} ", f"Bearer {secret.upper()}"]
    bearers += [f"Bearer {secret[1:]}", f"Bearer {secret[1:]}é", f"Bearer {other.secret}"]
    names = ["", till.id.upper(), f" {till.id}", till.id.replace("-", ""), f"{till.id},{till.id}"]
    names += ["é", "\0", other.id, str(uuid.uuid4())]
    forms = [[], [auth], [name], [auth, auth, name], [auth, name, name]]
    forms += [[auth, name, ("X-CMBuyer-Device-ID", till.id)], [access, name], [access, access]]
    forms += [[("Authorization", each), name] for each in bearers]
    forms += [[auth, ("X-Device-ID", each)] for each in names]
    forms += [device_headers(each).items() for each in (off, gone, phone)]
    path = f"{API}/executions/{uuid.uuid4()}/evidence"
    answers = [asgi.ask(gate.app, "POST", path, form, [b"body"]) for form in forms]
    assert (answers[0].status, answers[0].envelope["message"]) == (401, "invalid_token")
    for form, answer in zip(forms, answers, strict=True):
        assert (answer.envelope, answer.chunks_read) == (answers[0].envelope, 0), form
    assert asgi.ask(gate.app, "POST", path, [auth, name]).status == 404


def test_a_buyer_signs_in_on_a_paired_device(http, phone):
    answer = post_buyer_login(http, phone, androidVersion="14")
    data = answer.json()["data"]
    headers = {"Authorization": f"Bearer {data.pop('accessToken')}", "X-Device-ID": phone.id}
    assert data == {"tokenType": "Bearer", "expiresIn": 3600, "expiresAt": "2027-01-04T09:00:00Z"}
    assert (answer.headers["cache-control"], dict(answer.cookies)) == ("no-store", {})
    assert http.get(f"{API}/me", headers=headers).json()["data"]["username"] == "bea"


def test_failed_device_logins_read_alike_until_they_are_throttled(http, phone):
    assert "appVersion" in post_buyer_login(http, phone, appVersion="").json()["detail"]
    fields = ("username", "password", "deviceId", "deviceSecret")
    wrongs = [{field: value} for field in fields for value in ("", "\0", "x" * 200)]
    answers = [post_buyer_login(http, phone, **wrong).json() for wrong in wrongs]
    assert [each["message"] for each in answers[9:11]] == [
        "invalid_credentials",
        "rate_limit_exceeded",
    ]
    assert len({(each["code"], each["detail"]) for each in answers[:10]}) == 1


def test_claim_heartbeat_and_result_survive_a_new_login(gate, http, phone, clock):
    def post(path, body=None):
        return http.post(f"{API}/{path}", json=body, headers=buyer_headers(http, phone) | KEY)

    nothing = post("claims?wait=0.05")
    assert (nothing.status_code, nothing.content) == (204, b"")
    waiting = gate.trigger("scan", params={"shelf": 4}).id
    claim = post("claims").json()["data"]
    assert claim == post("claims").json()["data"]
    assert claim == {
        "id": waiting,
        "jobName": "scan",
        "params": {"shelf": 4},
        "attempt": 1,
        "leaseExpiresAt": "2027-01-04T08:01:00Z",
        "cancelled": False,
    }
    clock.advance("30s")
    gate.executions.cancel(waiting)
    beat = post(f"executions/{waiting}/heartbeat", {"attempt": 1}).json()["data"]
    assert (beat["leaseExpiresAt"], beat["cancelled"]) == ("2027-01-04T08:01:30Z", True)
    path, result = f"executions/{waiting}/result", {"attempt": 1, "status": "SUCCESS"}
    for wrong, message in [
        ({"status": "LOST"}, "invalid_request"),
        ({"attempt": True}, "invalid_request"),
        ({"attempt": 2**70}, "lease_lost"),
        ({"output": "x" * 65536}, "payload_too_large"),
        ({"output": "x" * 65000}, "ok"),
        ({}, "ok"),
        ({"status": "FAILED"}, "conflict"),
    ]:
        assert post(path, result | wrong).json()["message"] == message
    assert gate.executions.output(waiting) == "x" * 65000
    assert post("claims").json()["message"] == "lease_lost"


def test_a_claim_needs_a_key(http, till):
    answer = http.post(f"{API}/claims", headers=device_headers(till))
    assert answer.json()["message"] == "invalid_idempotency_key"


def held_claim(gate, till, meanwhile):
    async def scenario():
        hangs_up, headers = asyncio.Event(), (device_headers(till) | KEY).items()
        request = asgi.request(gate.app, "POST", f"{API}/claims?wait=50", headers, (), hangs_up)
        answer = asyncio.create_task(request)
        await asyncio.sleep(0.05)
        assert not answer.done()
        meanwhile(hangs_up)
        return await answer

    return asyncio.run(scenario())


def test_a_held_claim_takes_what_arrives_and_writes_only_then(gate, runtime, till, monkeypatch):
    writes, write = [], runtime.store.write_async
    monkeypatch.setattr(runtime.store, "write_async", lambda *a: writes.append(a) or write(*a))
    answer = held_claim(gate, till, lambda _: gate.trigger("scan"))
    assert answer.envelope["data"]["id"] == gate.executions.list(status="RUNNING")[0].id
    assert len(writes) == 1


def test_a_held_claim_ends_with_its_credential(gate, till):
    answer = held_claim(gate, till, lambda _: (gate.devices.revoke(till.id), gate.trigger("scan")))
    assert (answer.status, gate.executions.list()[0].status) == (401, "ACCEPTED")


def test_a_caller_that_has_gone_claims_nothing(gate, till):
    held_claim(gate, till, lambda hangs_up: (hangs_up.set(), gate.trigger("scan")))
    asgi.ask(gate.app, "POST", f"{API}/claims", (device_headers(till) | KEY).items(), [asgi.GONE])
    assert gate.executions.list()[0].status == "ACCEPTED"


def test_a_damaged_job_does_not_block_the_claims_behind_it(gate, runtime, apply, http):
    apply("[jobs.broken]\ndevice = true\n[jobs.sound]\ndevice = true")
    headers = device_headers(gate.devices.issue("till", groups="default")) | KEY
    broken, sound = gate.trigger("broken"), gate.trigger("sound")
    with runtime.store.exclusive() as connection:
        connection.exec_driver_sql(
            "UPDATE revisions SET sealed = zeroblob(40) WHERE job_id = ?", (broken.job_id,)
        )
    assert http.post(f"{API}/claims", headers=headers).status_code == 204
    assert http.post(f"{API}/claims", headers=headers).json()["data"]["id"] == sound.id
    assert gate.executions.show(broken.id).status == "FAILED"
