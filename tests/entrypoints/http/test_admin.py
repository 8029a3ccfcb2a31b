import asyncio

import pytest

from tests.support import asgi
from tests.support.driver import Driver
from tests.support.logins import new_admin

JOBS = """
    [jobs.report]
    group = "finance"
    command = ["true"]
    env = { API_KEY = "hunter2" }
    params.day = { type = "string", default = "today" }

    [jobs.scan]
    device = true
"""
TOKEN = {"name": "ci", "scopes": ["jobs:read"], "jobs": ["report"]}


class Admin:
    def __init__(self, http, csrf):
        self.http, self.csrf = http, csrf

    def get(self, path, status=200, /, **query):
        return self._data(self.http.get(f"/api/v1/admin/{path}", params=query), status)

    def post(self, path, body=None, status=200, key=None):
        headers = {"X-CSRF-Token": self.csrf} | ({"Idempotency-Key": key} if key else {})
        return self._data(
            self.http.post(f"/api/v1/admin/{path}", json=body, headers=headers), status
        )

    def start(self, job="report", **params):
        return self.post(f"jobs/{job}/executions", {"params": params}, 202)["id"]

    def _data(self, answer, status):
        self.last = answer
        assert answer.status_code == status, answer.text
        return answer.json()["data"] if answer.is_success else answer.json()["detail"]


@pytest.fixture
def admin(gate, http, apply):
    apply(JOBS)
    return Admin(http, new_admin(gate, http))


def ids(page):
    return [record["id"] for record in page["records"]]


@pytest.mark.parametrize("gate_settings", [{"scopes": "orders:write"}])
def test_me_and_options(admin):
    me, options = admin.get("me"), admin.get("options")
    assert (me["username"], me["tenant"], len(me["permissions"])) == ("ada", "default", 4)
    assert me["role"] == "admin"
    assert (options["jobs"], options["groups"]) == (["report", "scan"], ["default", "finance"])
    assert {"jobs:read", "orders:write"} < set(options["scopes"])
    assert "TIMED_OUT" in options["statuses"]


def test_jobs_are_listed_shown_masked_and_switched(admin):
    page = admin.get("jobs", pageSize=1, pageNum=2)
    assert (page["total"], page["records"][0]["jobName"]) == (2, "scan")
    assert admin.get("jobs/report")["target"]["env"] == {"API_KEY": "********"}
    assert admin.get("jobs/reprot", 404) == "There is no job 'reprot'; did you mean 'report'?"
    assert admin.post("jobs/report/disable")["enabled"] is False
    admin.post("jobs/report/executions", status=409)
    assert admin.post("jobs/report/enable")["enabled"] is True


def test_a_start_is_once_for_each_admin_and_key(gate, http, admin):
    order = "jobs/report/executions", {"params": {"day": "friday"}}
    first = admin.post(*order, 202, "order-0001")
    assert (first["actor"], first["triggerType"]) == ("admin:ada", "MANUAL")
    assert http.get(admin.last.headers["location"]).json()["data"] == first
    assert admin.post(*order, 200, "order-0001") == first
    assert admin.last.headers["idempotent-replayed"] == "true"
    admin.post(order[0], None, 422, "order-0001")
    admin.post(*order, 400, "short")
    assert Admin(http, new_admin(gate, http, "al")).post(*order, 202, "order-0001") != first


def test_executions_are_filtered_cancelled_and_rerun(admin, clock):
    old = admin.start(day="friday")
    clock.advance("2h")
    new = admin.start("scan")
    assert admin.post(f"executions/{old}/cancel")["status"] == "CANCELLED"
    assert ids(admin.get("executions", job="", status="")) == [new, old]
    for query in ({"job": "scan"}, {"status": "accepted"}, {"since": "1h"}):
        assert ids(admin.get("executions", **query)) == [new]
    again = admin.post(f"executions/{old}/rerun", status=202, key="again-0001")
    assert (again["id"] != old, again["params"]) == (True, {"day": "friday"})
    assert admin.post(f"executions/{old}/rerun", key="again-0001")["id"] == again["id"]


def test_odd_queries_are_refused_or_answered_but_never_crash(admin, http):
    output = f"executions/{admin.start()}/output"
    odd = ["?", "\0", "-1", "9" * 30, "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59"]
    for path, names in {
        "executions": "job status since pageNum",
        "audit": "since until actor job",
        "tokens": "name status pageSize",
        output: "offset wait",
    }.items():
        for query in ({name: value} for name in names.split() for value in odd):
            answer = http.get(f"/api/v1/admin/{path}", params=query)
            assert answer.status_code in (200, 400, 404), query


def test_live_output_is_held_until_there_is_some_and_the_session_still_stands(
    gate, runtime, http, admin
):
    driver = Driver(runtime)
    running = driver.running()
    path = f"executions/{running.id}/output"
    cookie = [("Cookie", f"oncegate_session={http.cookies['oncegate_session']}")]

    async def held(offset, meanwhile):
        target = f"/api/v1/admin/{path}?wait=50&offset={offset}"
        answer = asyncio.create_task(asgi.request(gate.app, "GET", target, cookie))
        await asyncio.sleep(0)
        meanwhile()
        return (await answer).envelope

    first = asyncio.run(held(0, lambda: driver.tell(running, printed=b"one")))
    assert first["data"] == {"text": "one", "offset": 3, "final": False}
    assert admin.get(path, offset=1)["text"] == "ne"
    assert asyncio.run(held(3, lambda: gate.users.disable("ada")))["code"] == 401


def test_a_token_is_created_rotated_and_revoked(admin, http):
    def opens(issued):
        headers = {"Authorization": f"Bearer {issued['token']}"}
        return http.get("/openapi/v1/jobs", headers=headers).is_success

    terms = {"expires": "1d", "allowIps": ["127.0.0.0/8"], "readLimit": 7, "hostLimit": 9}
    old = admin.post("tokens", TOKEN | terms, 201)
    assert admin.last.headers["cache-control"] == "no-store"
    assert (old["expiresAt"], old["allowIps"]) == ("2027-01-05T08:00:00Z", ["127.0.0.0/8"])
    assert (old["readLimit"], old["triggerLimit"], old["hostLimit"]) == (7, None, 9)
    new = admin.post(f"tokens/{old['keyId']}/rotate", {"overlap": "1h", "expires": "2d"}, 201)
    assert (opens(old), opens(new), new["expiresAt"]) == (True, True, "2027-01-06T08:00:00Z")
    admin.post(f"tokens/{old['keyId']}/rotate", status=409)
    assert admin.post(f"tokens/{new['keyId']}/revoke")["status"] == "REVOKED"
    assert (opens(old), opens(new)) == (False, False)
    assert admin.get("tokens", name="c", status="revoked")["total"] == 2
    assert new["token"] not in admin.last.text
    assert admin.get("tokens", status="ACTIVE")["total"] == 0


def test_a_wrong_token_request_names_its_cause(admin):
    for wrong, cause in [
        ({"scopes": ["jobs:raed"]}, "did you mean 'jobs:read'"),
        ({"scopes": "jobs:read"}, "'scopes'"),
        ({"jobs": []}, "at least one job or group"),
        ({"jobs": ["nope"]}, "no job 'nope'"),
        ({"name": "a\0"}, "printable"),
        ({"expires": "soon"}, "not a duration"),
        ({"allowIps": ["10.0.0.1/8"]}, "host bits"),
        ({"readLimit": 0}, "at least 1"),
        ({"tenant": "other"}, "'tenant'"),
    ]:
        assert cause in admin.post("tokens", TOKEN | wrong, 400)
    assert admin.get("tokens")["total"] == 0


def test_a_device_is_listed_and_revoked_and_that_is_audited(gate, admin, clock):
    till = gate.devices.issue("till")
    assert ids(admin.get("devices")) == [till.id]
    clock.advance("1h")
    revoked = admin.post(f"devices/{till.id}/revoke")
    request_id = admin.last.headers["x-request-id"]
    assert admin.post(f"devices/{till.id}/revoke") == revoked
    [event] = admin.get("audit", since="1m", actor="ada")["records"]
    assert (event["action"], event["after"]["status"]) == ("device.revoke", "REVOKED")
    assert (event["address"], event["requestId"]) == ("127.0.0.1", request_id)
    assert admin.get("audit", until="1m", job="scan")["total"] == 1


def test_another_tenants_things_are_not_found(runtime, admin):
    abroad = Driver(runtime, "other")
    job, execution = abroad.job("theirs").id, abroad.run("theirs").id
    key, device = abroad.token().token.key_id, abroad.device()[0].id
    for path in (f"jobs/{job}", f"executions/{execution}", f"executions/{execution}/output"):
        admin.get(path, 404)
    for noun, actions in {
        f"jobs/{job}": "executions enable disable",
        f"executions/{execution}": "cancel rerun",
        f"tokens/{key}": "revoke rotate",
        f"devices/{device}": "revoke",
    }.items():
        for action in actions.split():
            admin.post(f"{noun}/{action}", status=404)
    assert [admin.get(path)["total"] for path in ("executions", "tokens", "devices")] == [0] * 3
    assert admin.get("audit", actor="olive")["total"] == 0
