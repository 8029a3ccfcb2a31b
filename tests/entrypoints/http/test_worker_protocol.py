"""The worker protocol at the device door: what a worker may have, and what it may not."""

import asyncio
import json
import secrets
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import jsonschema_rs
import pytest

from oncegate import Conflict, Gate, Invalid
from oncegate.domain.alerts.alerts import Alert
from oncegate.domain.jobs.receivers import AlertReceiver
from oncegate.domain.secret import Secret
from oncegate.entrypoints.enrolled_workers import MOST_REQUESTS
from oncegate.entrypoints.runtime import Runtime, Setup
from oncegate.entrypoints.store_source import StoreSource
from oncegate.ports.work import CheckIn
from oncegate.ports.worker_protocol import CHECK_IN_PATH, MAX_CHECK_IN, WATCH_PATH
from oncegate.usecases.alerts import deliveries
from oncegate.usecases.upkeep import monitoring
from oncegate.usecases.workers import workers
from tests.support import asgi
from tests.support.driver import Notifier
from tests.support.logins import device_headers, new_admin
from tests.support.waiting import eventually

JOBS = """
    [jobs.deploy]
    command = ["true"]
    runs_on = "web"
    [jobs.rotate]
    command = ["true"]
    runs_on = "web"
    [jobs.pinned]
    command = ["true"]
    runs_on = ["web", "web-2"]
    [jobs.dump]
    command = ["true"]
    runs_on = "db"
    [jobs.anywhere]
    command = ["true"]
    [jobs.as-root]
    command = ["true"]
    runs_on = "web"
    user = "root"
    [jobs.scan]
    device = true
    lease = "1m"
    [jobs.payroll]
    command = ["true"]
    runs_on = "web"
    group = "finance"
"""
PROFILE = {"protocol": 1}
SUCCESS = {"status": "SUCCESS"}


class Caller:
    def __init__(self, gate, http, name, **terms):
        self.http = http
        self.device = gate.devices.issue(name, kind="worker", **({"groups": "default"} | terms))
        self.headers = device_headers(self.device)

    def post(self, path, **body):
        body = {"profile": PROFILE, "key": secrets.token_hex(16)} | body
        return self.http.post(path, headers=self.headers, json=body)

    def check_in(self, *reports, **body):
        answer = self.post(CHECK_IN_PATH, reports=reports, **body)
        assert answer.status_code == 200, answer.text
        return answer.json()["data"]["reply"]

    def claim(self, free=8, **body):
        return [
            each["task"]["job_name"] for each in self.check_in(free=free, **body)["assignments"]
        ]

    def watch(self, concurrency=8, boot_id=None, **body):
        said = {"version": "9.9", "concurrency": concurrency, "boot_id": boot_id}
        return self.post(WATCH_PATH, announcement=said, **body).json()["data"]


def report(execution, printed=b"", outcome=None, **fields):
    output = {"head": b64encode(printed).decode(), "size": len(printed)}
    usual = {"execution_id": execution.id, "attempt": 1, "offset": 0, "printed": output}
    return usual | {"outcome": outcome} | fields


@pytest.fixture
def web(gate, http, apply):
    apply(JOBS)
    return Caller(gate, http, "web-1", labels="web")


@pytest.fixture
def held(gate, web):
    execution = gate.trigger("deploy")
    assert web.claim() == ["deploy"]
    return execution


@pytest.mark.both_databases
def test_a_name_is_a_label_and_belongs_to_one_active_worker(gate, web):
    assert web.device.labels == ["web", "web-1"]
    with pytest.raises(Conflict, match="already a worker named 'web-1'"):
        gate.devices.issue("web-1", kind="worker")
    with pytest.raises(Invalid, match="worker's name"):
        gate.devices.issue("web 1", kind="worker")
    with pytest.raises(Invalid, match="Only a device of the kind 'worker'"):
        gate.devices.issue("till", labels="web")
    gate.devices.revoke(web.device.id)
    assert gate.devices.issue("web-1", kind="worker").labels == ["web-1"]
    with pytest.raises(Conflict, match="revoked"):
        gate.devices.update(web.device.id, labels="db")


@pytest.mark.both_databases
def test_it_claims_only_within_its_tenant_grant_and_labels(gate, web, home, database, tmp_path):
    with closing(Runtime(Setup(home, "other", {"database": database}, environ={})).open()) as other:
        Gate(other, worker=False).jobs.apply(tmp_path / "jobs.toml")
        Gate(other, worker=False).trigger("deploy")
    for name in "pinned", "dump", "anywhere", "as-root", "scan", "payroll":
        gate.trigger(name)
    assert (web.watch()["has_work"], web.claim()) == (False, [])
    gate.trigger("deploy")
    assert (web.watch()["has_work"], web.claim()) == (True, ["deploy"])
    assert web.claim(profile=PROFILE | {"users": ["root"]}) == ["as-root"]
    assert gate.devices.update(web.device.id, labels="db").labels == ["db", "web-1"]
    assert web.claim() == ["dump"]
    gate.devices.update(web.device.id, labels=["web", "web-2"], jobs="payroll")
    assert web.claim() == ["payroll"]
    assert [each.action for each in gate.audit.list()].count("device.update") == 2


def test_jobs_take_turns(gate, web):
    for name in ["deploy"] * 3 + ["rotate"] * 2:
        gate.trigger(name)
    assert [*web.claim(1), *web.claim(1), *web.claim(8)] == ["deploy", "rotate"] * 2 + ["deploy"]


def test_workers_and_other_devices_are_kept_from_each_others_routes(gate, http, web, held):
    gate.trigger("scan")
    own, key = f"executions/{held.id}", {"Idempotency-Key": "claim-0001"}
    bodies = {"claims": {}, f"{own}/heartbeat": {"attempt": 1}, f"{own}/evidence": {}}
    for path, body in (bodies | {f"{own}/result": {"attempt": 1} | SUCCESS}).items():
        answer = http.post(f"/api/v1/device/{path}", headers=web.headers | key, json=body)
        assert answer.status_code == 403, path
    web.headers = device_headers(gate.devices.issue("till", groups="default"))
    assert [web.post(path).status_code for path in (CHECK_IN_PATH, WATCH_PATH)] == [403, 403]


@pytest.mark.both_databases
def test_a_repeated_key_gets_the_attempts_of_the_lost_answer(gate, web):
    key, (first, second) = "a" * 32, (gate.trigger("deploy") for _ in range(2))
    lost = web.check_in(free=2, key=key)["assignments"]
    gate.trigger("rotate")
    assert (len(lost), web.check_in(free=8, key=key)["assignments"]) == (2, lost)
    web.check_in(report(first, outcome=SUCCESS))
    [left] = web.check_in(free=8, key=key)["assignments"]
    assert (left["task"]["execution_id"], left["task"]["attempt"]) == (second.id, 1)
    assert web.claim() == ["rotate"]
    assert web.watch(key=key)["has_work"]  # for a request that arrived after its own repeat


@pytest.mark.both_databases
def test_only_the_holder_reports_and_a_repeat_changes_nothing(gate, http, web, held):
    other, end = Caller(gate, http, "web-2", labels="web"), report(held, b"done\n", SUCCESS)
    bare = {"lease": None, "ended": False}.items()
    assert other.check_in(end)["acks"][0].items() >= bare
    assert web.check_in(end | {"attempt": 2})["acks"][0].items() >= bare
    assert gate.executions.show(held.id).status == "RUNNING"
    assert [web.check_in(end)["acks"][0]["ended"] for _ in range(2)] == [True, True]
    assert other.check_in(end)["acks"][0].items() >= bare
    shown = gate.executions.show(held.id)
    assert (shown.status, shown.output) == ("SUCCESS", "done\n")


def test_a_report_that_lies_is_refused_and_stores_nothing(gate, web, held):
    lies = [
        {"printed": {"head": "YWJj", "size": 2}},
        {"printed": {"head": "YWJj", "size": 4}},
        {"printed": {"tail": "YWJj", "size": 2**62}},
        {"printed": {"size": -1}},
        {"printed": {"head": "AAAA" * 2**19, "size": 3 * 2**19}} | {"offset": 0},
        {"offset": -1},
        {"attempt": 2**63},
        {"execution_id": "\0"},
        {"outcome": {"status": "RUNNING"}},
        {"outcome": {"status": "SKIPPED"}},
        {"outcome": SUCCESS | {"exit_code": 2**40}},
        {"outcome": SUCCESS | {"result": "[1]"}},
        {"outcome": SUCCESS | {"whole_result": json.dumps({"a": "x" * 70_000})}},
    ]
    for lie in lies:
        answer = web.post(CHECK_IN_PATH, reports=[report(held) | lie])
        assert answer.status_code in (400, 413), lie.keys()
    for wrong in {"free": 65}, {"free": -1}, {"key": ""}, {"reports": [report(held)] * 65}:
        assert web.post(CHECK_IN_PATH, **wrong).status_code == 400
    assert web.post(WATCH_PATH, profile=PROFILE | {"stuck_jobs": [2**63]}).status_code == 400
    assert web.post(CHECK_IN_PATH, padding="x" * MAX_CHECK_IN).status_code == 413
    assert "upgrade the gate" in web.post(WATCH_PATH, profile={"protocol": 99}).json()["detail"]
    shown = gate.executions.show(held.id)
    assert (shown.status, shown.output) == ("RUNNING", "")


@pytest.mark.both_databases
def test_a_reason_is_translated_unless_its_arguments_do_not_fit(gate, http, web):
    new_admin(gate, http)
    for arguments, is_translated in ({"timeout": "1s"}, True), ({"other": "\0"}, False):
        execution = gate.trigger("deploy")
        web.claim()
        end = report(execution, outcome={"status": "TIMED_OUT", "reason": "Too <slow>."})
        web.check_in(end, wordings={execution.id: {"code": "timed_out", "arguments": arguments}})
        page = http.get(f"/tasks/executions/{execution.id}?lang=zh_CN").text
        assert ("Too &lt;slow&gt;." in page, "web-1" in page) == (not is_translated, True)


def test_a_worker_with_too_many_open_requests_holds_up_only_itself(gate, http, runtime, web):
    other = Caller(gate, http, "web-2", labels="web")
    gate.trigger("deploy")
    with ExitStack() as stalled:
        for _ in range(MOST_REQUESTS):
            stalled.enter_context(runtime.enrolled_workers.request(web.device.id))
        headers = [*web.headers.items(), ("Content-Type", "application/json")]
        refused = asyncio.run(asgi.request(gate.app, "POST", CHECK_IN_PATH, headers, [b"{}"]))
        assert (refused.status, refused.chunks_read, other.claim()) == (429, 0, ["deploy"])
    assert web.claim() == []


def test_news_reaches_the_worker_that_can_use_it_wherever_it_is_in_line(gate, http, runtime, web):
    finance = Caller(gate, http, "web-3", labels="web", groups="finance")
    second = Caller(gate, http, "web-2", labels="web")
    with ThreadPoolExecutor() as threads:

        def hold(caller):
            before, future = len(runtime.held_requests), threads.submit(caller.watch, wait=20)
            eventually(lambda: len(runtime.held_requests) > before)
            return future

        outsider, first, named = map(hold, (finance, web, second))
        pinned = gate.trigger("pinned")
        assert (named.result(10)["has_work"], second.claim()) == (True, ["pinned"])
        gate.trigger("deploy")
        assert (first.result(10)["has_work"], web.claim()) == (True, ["deploy"])
        named = hold(second)
        gate.executions.cancel(pinned.id)
        assert (named.result(10)["cancelled"], outsider.done()) == ([pinned.id], False)
        gate.devices.disable(finance.device.id)
        assert outsider.result(10) is None


def test_a_boot_starts_each_of_its_reboot_jobs_once(gate, http, web, apply):
    job = 'command = ["true"]\nschedule = "@reboot"\n'
    text = f'[jobs.warm]\n{job}runs_on = "web"\n[jobs.local]\n{job}'
    apply(f'{text}[jobs.closed]\n{job}runs_on = "web"\ngroup = "finance"', "boot.toml")
    for _ in range(2):
        web.watch(boot_id="first")
    assert [each.job_name for each in gate.executions.list()] == ["warm"]
    assert (Caller(gate, http, "web-2", labels="web").claim(), web.claim()) == ([], ["warm"])


@pytest.mark.both_databases
def test_the_list_shows_every_enrolled_worker(gate, http, runtime, web, held, clock):
    def listed():
        return [(each.name, each.state, each.version, each.running) for each in gate.workers.list()]

    def unserved():
        return [each.job_name for each in runtime.store.read(workers.unserved)]

    new = Caller(gate, http, "db-1")
    gate.trigger("rotate"), gate.trigger("payroll")
    web.watch()
    assert listed() == [("db-1", "NEW", None, 0), ("web-1", "ONLINE", "9.9", 1)]
    assert unserved() == ["payroll"]
    clock.advance("2m")
    gate.devices.disable(new.device.id)
    assert listed() == [("db-1", "DISABLED", None, 0), ("web-1", "AWAY", "9.9", 1)]
    assert sorted(unserved()) == ["payroll", "rotate"]
    new_admin(gate, http)
    assert "Away" in http.get("/tasks/workers").text
    gate.devices.revoke(web.device.id)
    assert [name for name, *_ in listed()] == ["db-1"]


@pytest.mark.both_databases
def test_each_absence_is_alerted_once(gate, http, runtime, web, clock):
    own, since, alerts = [AlertReceiver(Secret("json://operators.invalid"))], {}, []
    Caller(gate, http, "never-connected")
    for minute in range(0, 30, 3):
        if minute in (0, 15):
            web.watch()
        since = monitoring.check_workers(runtime.store, own, since)
        due = runtime.store.write(deliveries.take_due, 10, (), own)
        alerts += [(minute, *Alert.from_json(each.payload).lines) for each, _ in due]
        for each in due:
            deliveries.deliver(runtime.store, Notifier(), *each)
        clock.advance("3m")
    assert [(minute, line.partition(",")[0]) for minute, line in alerts] == [
        (9, "Worker: web-1"),
        (24, "Worker: web-1"),
    ]


def test_a_local_worker_can_keep_to_labelled_jobs(gate, runtime, web):
    runtime.set_labels(["web"]), runtime.take_only_labelled()
    gate.trigger("anywhere"), gate.trigger("deploy")
    [taken] = StoreSource(runtime).check_in(CheckIn(free=8)).assignments
    assert taken.task.job_name == "deploy"


def test_the_answers_keep_to_the_openapi_document(gate, http, web):
    document = http.get("/openapi.json").json()
    gate.trigger("deploy")
    for path in WATCH_PATH, CHECK_IN_PATH:
        operation, answer = document["paths"][path]["post"], web.post(path, free=1)
        sent = operation["requestBody"], json.loads(answer.request.content)
        for part, value in sent, (operation["responses"]["200"], answer.json()):
            schema = part["content"]["application/json"]["schema"]
            jsonschema_rs.validate(schema | {"components": document["components"]}, value)
    assert answer.json()["data"]["key_used"]
