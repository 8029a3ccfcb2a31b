"""The document, and that every door keeps to it."""

from itertools import count

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.testclient import TestClient

from oncegate.entrypoints.http.app import OPERATIONS
from tests.support.logins import PASSWORD, device_headers, new_admin
from tests.support.wire import listening

# Generated clients are named after these, so none may change.
IDS = {
    "service": """listJobs showJob trigger showExecution showOutcome cancel verify metrics
        showSharedOutput listEvidence fetchEvidence mcp""",
    "device": "showDevice claim heartbeat reportResult uploadEvidence",
    "admin": """showAdmin showOptions listAllJobs showDefinition enableJob startJob listExecutions
        showDetail showOutput rerunExecution cancelExecution downloadEvidence listTokens createToken
        rotateToken revokeToken listDevices revokeDevice listAuditEvents disableJob
        listWorkers listPools listHooks listHookDeliveries revokeHook listTrusts revokeTrust
        showUpcoming countWaiting cancelWaiting backfillJob
        showJobHistory
        listApprovalRequests approveExecution denyExecution showJobAccess showSecondFactor
        listSessions endOtherSessions showStatus sendDeliveriesNow pause resume listPauses
        listFiles listItems
        changePassword""",  # last, as it ends the session
    "hook": "deliver",
    "open": "deviceLogin health readiness",
}
# These need a code, a ticket, an ID token or a worker, or may end the session. They have tests of
# their own.
UNFUZZED = {
    "admin": "beginEnrolment confirmEnrolment removeSecondFactor endSession logOut",
    "open": "exchangeIdToken openSession redeemHandOver",
    "device": "checkIn watch offerFile uploadFile listInputs readInput",
}
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]
EXAMPLES = 10
PNG = b"\x89PNG\r\n\x1a\n" + bytes(16)
JOBS = """
    [jobs.scan]
    device = true
    schedule = "0 9 * * *"
    share_output = true
    params.shelf = { type = "integer", default = 1, choices = [1, 2] }

    [jobs.wipe]
    device = true
    approval = { by = ["ada"] }

    [jobs.scans]
    steps.each = { job = "scan", for_each = [1], params.shelf.from = "item" }
"""


@pytest.fixture
def gate_settings():
    return {"read_limit": 10**6, "trigger_limit": 10**6}


def operations(document):
    return [each for path in document["paths"].values() for each in path.values()]


def test_it_is_valid_and_has_every_json_route(http):
    document = http.get("/openapi.json").json()
    schemathesis.openapi.from_dict(document).validate()
    assert document["openapi"] == "3.1.0"
    known = [*IDS.items(), *UNFUZZED.items()]
    assert sorted(
        (each["tags"][0], each["operationId"]) for each in operations(document)
    ) == sorted((door, name) for door, names in known for name in names.split())
    assert all(each["summary"] for each in operations(document))
    api = {each.path for each in OPERATIONS if each.path.startswith(("/api/", "/openapi/"))}
    assert api <= document["paths"].keys()


def test_it_tells_a_caller_how_to_trigger(http):
    paths = http.get("/openapi.json").json()["paths"]
    trigger = paths["/openapi/v1/jobs/{job}/executions"]["post"]
    answers = trigger["responses"]
    assert trigger["security"] == [{"serviceToken": ["jobs:trigger"]}]
    required = {each["name"] for each in trigger["parameters"] if each["required"]}
    assert required == {"job", "Idempotency-Key"}
    assert list(answers["202"]["headers"]) == ["Location"]
    assert list(answers["200"]["headers"]) == ["Location", "Idempotent-Replayed"]
    assert list(answers["429"]["headers"]) == ["Retry-After"]
    assert answers["422"]["description"] == "`idempotency_key_reused`"


def test_it_avoids_what_openapi_generator_cannot_compile(http):
    schemas = http.get("/openapi.json").json()["components"]["schemas"].values()
    constants = [
        name.upper()
        for each in schemas
        for name in each.get("x-enum-varnames", each.get("enum", ()))
    ]
    assert len(constants) == len(set(constants)) > 0
    fields = [field for each in schemas for field in each.get("properties", {}).values()]
    assert [field for field in fields if field.get("type") == "null" or "allOf" in field] == []


def test_its_server_is_where_the_gate_is_mounted(gate, http):
    mounted = TestClient(Starlette(routes=[Mount("/my gate", gate.app)]))
    assert mounted.get("/my gate/openapi.json").json()["servers"] == [{"url": "/my%20gate"}]
    assert http.get("/openapi.json").json()["servers"] == [{"url": "/"}]


@pytest.mark.parametrize("gate_settings", [{"public_url": "https://gate.example/ops/"}])
def test_its_server_is_the_public_url_if_there_is_one(http):
    assert http.get("/openapi.json").json()["servers"] == [{"url": "https://gate.example/ops"}]


class Samples:
    """Credentials for every door, and real things for each operation to act on."""

    def __init__(self, gate, http):
        self.gate, self.http, self.keys = gate, http, (f"key-{n:06}" for n in count())
        scopes = ["jobs:read", "jobs:trigger", "executions:read", "metrics:read", "evidence:read"]
        token = gate.tokens.create("ci", scopes=scopes, jobs="scan").token
        csrf = new_admin(gate, http)
        cookies = "; ".join(f"{name}={value}" for name, value in http.cookies.items())
        self.hook = gate.hooks.create("shop", provider="bearer")
        self.credentials = {
            "service": {"Authorization": f"Bearer {token}"},
            "admin": {"Cookie": cookies, "X-CSRF-Token": csrf},
            "device": device_headers(gate.devices.issue("till", jobs="scan")),
            "hook": {"Authorization": f"Bearer {self.hook.secret}"},
            "open": {},
        }
        gate.users.create("bea", role="buyer", password=PASSWORD)

    def post(self, door, path, **options):
        headers = self.credentials[door] | {"Idempotency-Key": next(self.keys)}
        answer = self.http.post(path, headers=headers, **options)
        assert answer.is_success, answer.text
        return answer.json()["data"]

    def real(self, name):
        """The path parameters, query and body of a request that succeeds."""
        for waiting in self.gate.executions.list(status="ACCEPTED"):
            self.gate.executions.cancel(waiting.id)
        self.gate.jobs.enable("scan")
        for pause in self.gate.pauses():  # The fuzzer may have paused a job, by its id.
            self.gate.resume(jobs=pause.job or (), groups=pause.group or ())
        ids = {"job": "scan", "id": self.post("service", "/openapi/v1/jobs/scan/executions")["id"]}
        if name != "claim":
            self.post("device", "/api/v1/device/claims")
        upload = f"/api/v1/device/executions/{ids['id']}/evidence"
        ids["keyId"] = self.gate.tokens.create("spare", scopes="metrics:read").key_id
        phone = self.gate.devices.issue("phone", kind="paired", jobs="scan")
        if name == "revokeDevice":
            ids["id"] = phone.id
        elif name in ("deliver", "listHookDeliveries", "revokeHook"):
            ids["id"] = self.hook.id
        elif name in ("approveExecution", "denyExecution"):
            ids["id"] = self.gate.trigger("wipe").id
        elif name == "listItems":
            ids["id"] = self.gate.executions.show(self.gate.trigger("scans").id).steps[0].id
        elif name == "revokeTrust":
            terms = {"issuer": "https://issuer.example", "claims": {"sub": "main"}}
            ids["id"] = self.gate.trusts.create(next(self.keys), scopes="metrics:read", **terms).id
        elif name in ("downloadEvidence", "fetchEvidence"):
            ids["id"] = self.post("device", upload, files={"file": PNG})["id"]
        login = {"username": "bea", "password": PASSWORD, "appVersion": "1"}
        bodies = {
            "mcp": {"jsonrpc": "2.0", "id": 1, "method": "tools/list"},
            "pause": {"reason": "A repair"},
            "backfillJob": {"since": "2d"},
            "heartbeat": {"attempt": 1},
            "reportResult": {"attempt": 1, "status": "SUCCESS", "output": "done"},
            "uploadEvidence": {"file": PNG},
            "createToken": {"name": "new", "scopes": ["jobs:read"], "jobs": ["scan"]},
            "changePassword": {"currentPassword": PASSWORD, "newPassword": "wet slate at dawn"},
            "deviceLogin": login | {"deviceId": phone.id, "deviceSecret": phone.secret},
        }
        return ids, {"scope": "jobs:read"} if name == "verify" else {}, bodies.get(name, {})


@pytest.mark.parametrize("door", IDS)
def test_no_answer_is_a_failure_or_outside_the_document(door, gate, http, apply, clock):
    apply(JOBS)
    samples = Samples(gate, http)
    with listening(gate.app) as url, requests.Session() as session:
        session.trust_env = False
        schema = schemathesis.openapi.from_dict(http.get("/openapi.json").json())

        def send(case, credential=samples.credentials[door]):
            case.cookies = {}
            for name in "Authorization", "X-CSRF-Token", "X-Device-ID":
                case.headers.pop(name, None)
            answer = case.call(url, session, credential, allow_redirects=False)
            case.validate_response(answer, checks=CHECKS)
            if answer.status_code >= 400:
                listed = case.operation.definition.raw["responses"][str(answer.status_code)]
                assert f"`{answer.json()['message']}`" in listed["description"]
            return answer.status_code

        for name in IDS[door].split():
            operation = schema.find_operation_by_id(name)
            fuzz(operation, samples.real(name)[0], send)
            clock.advance("6m")  # past the throttle of the logins
            sound = sound_case(operation, samples, *samples.real(name))
            assert send(sound, {}) == (200 if door == "open" else 401), name
            assert send(sound) < 300, name
            send(sound)  # a replay, or a conflict


def sound_case(operation, samples, ids, query, body):
    return operation.Case(
        path_parameters={each.name: ids[each.name] for each in operation.path_parameters},
        query=query,
        headers={"Idempotency-Key": next(samples.keys)},
        **({"body": body, "media_type": operation.body[0].media_type} if operation.body else {}),
    )


def fuzz(operation, ids, send):
    takes_input = operation.query or operation.body or operation.headers
    modes = list(GenerationMode) if takes_input else [GenerationMode.POSITIVE]

    @settings(
        max_examples=EXAMPLES if takes_input else 5,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(st.one_of([operation.as_strategy(mode) for mode in modes]), st.integers(0, 3))
    def each(case, die):
        if die < 3:
            case.path_parameters = {name: ids[name] for name in case.path_parameters}
        if "wait" in case.query and is_a_real_wait(case.query["wait"]):
            case.query["wait"] = 0.001
        send(case)

    each()


def is_a_real_wait(value):
    if isinstance(value, list):
        return any(map(is_a_real_wait, value))
    try:
        return 0 < float(value) <= 50
    except (TypeError, ValueError, OverflowError):
        return False
