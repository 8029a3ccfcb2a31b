"""Every route of the admin door, for every limited role, inside and outside its grant."""

import re
import sqlite3
import uuid
from contextlib import closing

import pytest

from oncegate.domain.runs.executions import Outcome, Status
from oncegate.entrypoints.http.app import OPERATIONS
from tests.support.driver import Driver
from tests.support.logins import PASSWORD, device_headers, sign_in

JOBS = """
    [jobs.ledger-open]
    group = "open"
    schedule = "* * * * *"
    command = ["true"]
    approval = { by = ["team:sre"] }

    [jobs.ledger-hidden]
    group = "hidden-group"
    command = ["true"]
    approval = { by = ["team:sre"] }
"""
ROUTES = [each for each in OPERATIONS if each.door.name == "admin"]
OF_A_JOB = [each for each in ROUTES if re.search(r"/(jobs|executions|evidence)/\{", each.path)]
FILTERS = [
    {},
    {"name": "ledger"},
    {"status": "ACCEPTED"},
    {"action": "job", "since": "1h"},
    {"job": "ledger-hiden"},
    {"actor": "root"},
]


@pytest.fixture
def things(gate, http, apply):
    """For each job, what a path can name: the job, its execution, and that one's evidence."""
    apply(JOBS)
    till, made = device_headers(gate.devices.issue("till", groups=["open", "hidden-group"])), {}
    for job in gate.jobs.list():
        execution = gate.trigger(job.job_name).id
        upload = f"/api/v1/device/executions/{execution}/evidence"
        evidence = http.post(upload, headers=till, files={"file": ("a.txt", b"a")}).json()["data"]
        made[job.job_name] = {
            "jobs": [job.job_name, str(job.id)],
            "executions": [execution, execution[-8:]],
            "evidence": [evidence["id"]],
        }
    return made


@pytest.fixture(params=["viewer", "operator"])
def role(request):
    return request.param


@pytest.fixture
def send(gate, http, things, role):
    access = {"groups": "open", "teams": "sre", "can": "audit:read"}
    gate.users.create("pat", role=role, password=PASSWORD, **access)
    csrf = sign_in(http, "pat")

    def send(operation, name="", /, **query):
        path = re.sub(r"\{.*?\}", name, operation.path)
        is_form = operation.method == "POST" and not path.startswith("/api/")
        data = {"csrf_token": csrf, "key": str(uuid.uuid4())} if is_form else None
        headers = {"X-CSRF-Token": csrf}
        body = {"json": {"since": "1h"}} if path.endswith("/backfill") else {"data": data}
        return http.request(operation.method, path, params=query, headers=headers, **body)

    return send


def noun_of(operation):
    return re.search(r"/(\w+)/\{", operation.path)[1]


def rows(database):
    with closing(sqlite3.connect(database)) as db:
        return [
            db.execute(f"SELECT * FROM {t}").fetchall() for t in ("jobs", "executions", "audit")
        ]


def test_what_is_outside_the_grant_is_answered_as_if_it_did_not_exist(send, things, database):
    missing = {
        "jobs": ["ledger-hidded", "77"],
        "executions": [str(uuid.uuid4()), "0123abcd"],
        "evidence": [str(uuid.uuid4())],
    }
    before = rows(database)
    for operation in OF_A_JOB:
        noun = noun_of(operation)
        for hidden, unknown in zip(things["ledger-hidden"][noun], missing[noun], strict=True):
            seen, expected = send(operation, hidden), send(operation, unknown)
            assert seen.status_code == expected.status_code in (403, 404), operation.path
            assert seen.text.count(hidden) <= expected.text.count(unknown) or hidden.isdigit()
            if operation.path.startswith("/api/"):
                said = seen.json()["detail"].replace(hidden, unknown)
                assert said == expected.json()["detail"], operation.path
    assert rows(database) == before


def test_no_page_list_or_suggestion_mentions_what_is_outside(send, things):
    secrets = [
        "hidden",
        *things["ledger-hidden"]["executions"],
        *things["ledger-hidden"]["evidence"],
    ]
    mentions_its_own = set()
    for operation in (each for each in ROUTES if each.method == "GET"):
        name = things["ledger-open"][noun_of(operation)][0] if operation in OF_A_JOB else "x"
        for query in FILTERS:
            seen = send(operation, name, **query)
            assert seen.status_code < 500
            text = re.sub(r'(aria-|type=")hidden|(?<= )hidden\b', "", seen.text)
            assert [each for each in secrets if each in text] == [], (operation.path, query)
            if "ledger-open" in text:
                mentions_its_own.add(operation.path)
    assert {"/tasks", "/tasks/guide", "/tasks/audit", "/api/v1/admin/options"} < mentions_its_own


NESTED = """
    [jobs.hidden-list]
    command = ["true"]

    [jobs.bill]
    group = "open"
    command = ["true"]
    params.n.type = "integer"

    [jobs.pick]
    group = "open"
    command = ["true"]
    params.host.choices.from = "jobs.hidden-list.names"

    [jobs.hidden-flow.steps]
    own = { command = ["echo", "hidden-argument"] }
    bill = { job = "bill", for_each = [1, 2], params.n.from = "item" }

    [jobs.month]
    group = "open"
    steps.own = { command = ["true"] }
    steps.list = { job = "hidden-list" }
    steps.each = { job = "hidden-list", for_each = ["hidden-entry"] }
"""


def test_nothing_outside_shows_through_steps_items_choices_or_pauses(
    send, gate, runtime, http, apply
):
    apply(NESTED.replace("hidden-entry", "hidden-earlier-entry"))
    apply(NESTED)
    driver = Driver(runtime)
    workflows = gate.trigger("hidden-flow"), gate.trigger("month")
    for resumes in True, False:
        for held in driver.claim(20):
            outside = held.job_group != "open"
            result = '{"names": ["hidden-host"]}' if outside else None
            fails = held.params.get("n") == 2 or held.job_name == "month/own"
            outcome = Outcome(Status.FAILED if fails else Status.SUCCESS, result=result)
            driver.tell(held, outcome, b"hidden-output" if outside else b"output")
        for each in workflows if resumes else ():
            gate.executions.rerun(each.id, failed=True)
    gate.pause(reason="hidden-reason", jobs="hidden-list", groups="hidden-group")
    runs = driver.executions()
    inside = [each.id for each in runs if each.job_group == "open"]
    names = {"jobs": ["bill", "pick", "month"], "executions": inside, "evidence": []}
    leaks = set()
    for operation in (each for each in ROUTES if each.method == "GET"):
        for name in names[noun_of(operation)] if operation in OF_A_JOB else ["x"]:
            seen = send(operation, name)
            assert seen.status_code < 500
            leaks |= {(operation.path, each) for each in re.findall(r"hidden-\w+", seen.text)}
    assert leaks == set()
    for run in (each for each in runs if each.id not in inside):
        for path in "", "/items", "/files":
            assert http.get(f"/api/v1/admin/executions/{run.id[-8:]}{path}").status_code == 404
    assert http.get("/api/v1/admin/executions").json()["data"]["total"] == len(inside) > 8


def test_counts_leave_out_what_is_outside(send, http):
    for path, total in ("jobs", 1), ("executions", 1), ("audit", 2):
        assert http.get(f"/api/v1/admin/{path}?pageSize=1").json()["data"]["total"] == total


def test_inside_the_grant_a_route_finds_what_it_is_asked_for(send, things, role, database):
    before = rows(database)
    for operation in OF_A_JOB:
        seen = send(operation, things["ledger-open"][noun_of(operation)][0])
        assert seen.status_code in (200, 202, 303, 403, 409), operation.path
    assert (rows(database) == before) == (role == "viewer")


def test_the_console_offers_only_what_the_role_may_do(send, things, role, http, gate):
    [job, _], [asked, _] = (things["ledger-open"][noun] for noun in ("jobs", "executions"))
    ended = gate.executions.cancel(gate.trigger(job).id).id
    pages = ["", "/executions", "/guide", f"/jobs/{job}"]
    pages += f"/executions/{asked}", f"/executions/{ended}"
    html = "".join(http.get(f"/tasks{path}").text for path in pages)
    for link in set(re.findall(r'<a [^>]*href="(/[^"]*)"', html)):
        assert http.get(link.replace("&amp;", "&")).status_code < 400, link
    posts = set(re.findall(r'(?:"post" |form)action="/tasks([^"]*)"', html))
    offered = {asked: ("approve", "deny"), ended: ("cancel", "rerun")}
    verbs = {f"/executions/{each}/{verb}" for each in offered for verb in offered[each]}
    assert posts == (set() if role == "viewer" else {f"/jobs/{job}", *verbs})
