"""What holds for every page."""

import re
import subprocess
import sys

import pytest
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.testclient import TestClient

from oncegate import Gate
from tests.support.logins import PASSWORD, device_headers, sign_in
from tests.support.pages import Page, Visitor

MARKUP = "\"'><marquee onstart=x>{{7*7}}&amp;"


@pytest.fixture
def marked_up(gate, http, apply):
    """Markup wherever a person can put text. Returns the pages that show it."""
    text = f"'''{MARKUP}'''"
    apply(f"""
        [jobs."订单"]
        device = true
        group = {text}
        description = {text}
        params.a = {{ type = "string", default = {text}, description = {text} }}
        params.b = {{ type = "string", required = true, choices = [{text}] }}
    """)
    gate.tokens.create(MARKUP, scopes="jobs:read", groups=MARKUP)
    device = device_headers(gate.devices.issue(MARKUP, groups=MARKUP))
    execution = gate.trigger("订单", params={"b": MARKUP}).id
    url = f"/api/v1/device/executions/{execution}"
    http.post("/api/v1/device/claims", headers=device | {"Idempotency-Key": "claim-0001"})
    http.post(f"{url}/evidence", headers=device, files={"file": (f"{MARKUP}.png", b"x")})
    result = {"attempt": 1, "status": "FAILED", "output": MARKUP}
    http.post(f"{url}/result", headers=device, json=result).raise_for_status()
    pages = f"/jobs/订单 /executions/{execution} /tokens /tokens/new /devices /audit /executions"
    return [f"/tasks{path}" for path in ("", *pages.split(), "/guide", "/password")]


def test_markup_stays_text(gate, http, marked_up):
    visitor = Visitor(gate, http, name=MARKUP)
    pages = [visitor.get(path) for path in marked_up]
    filters = dict.fromkeys(("name", "job", "actor", "target", "grep", "since", "back"), MARKUP)
    pages += [visitor.get(f"/tasks{at}", **filters) for at in ("", "/tokens", "/audit")]
    pages += [visitor.get("/tasks/executions", job=MARKUP)]
    for fields in {"expires": MARKUP}, {"scope": "jobs:trigger", "group": MARKUP}:
        pages += [visitor.submit("/tasks/tokens/new", fields, name=MARKUP)]
    for page in pages:
        assert MARKUP in page.one(tag="body")["text"]
        assert not page.all(tag="marquee")
        assert not [each for each in page.elements if "onstart" in each]
    assert [MARKUP in page.text() for page in pages[:7]] == [True] * 7
    assert pages[2].text(id="output") == MARKUP
    assert "<marquee onstart=x>" in pages[2].text(id="evidence")


def test_nothing_is_inline_and_the_policy_forbids_it(gate, http, marked_up):
    visitor = Visitor(gate, http)
    for page in map(visitor.get, [*marked_up, "/login", "/tasks/nowhere"]):
        policy = page.headers["content-security-policy"]
        assert set(re.findall(r"[^ ;]+(?=;|$)|'[^']+'", policy)) == {"'none'", "'self'"}
        assert page.headers["cache-control"] == "no-store"
        assert not page.all(tag="style")
        assert [script["text"] for script in page.all(tag="script")] == [""]
        assert not [key for each in page.elements for key in each if re.match("on|style", key)]


def test_mounted_every_address_stays_below_the_mount_and_leads_somewhere(gate, marked_up):
    host = Starlette(routes=[Mount("/gate", gate.app)])
    client = TestClient(host, client=("127.0.0.1", 1), follow_redirects=False)
    visitor = Visitor(gate, client, root="/gate")
    pages = [*map(visitor.get, [*marked_up, "/login", "/tasks/nowhere"])]
    pages += [visitor.submit("/tasks/tokens/new", name="ci", scope="metrics:read")]
    assert "--url http://testserver/gate/metrics" in pages[-1].text(id="curl-metrics")
    addresses = set().union(*(page.addresses for page in pages))
    assert all(address.startswith("/gate/") for address in addresses)
    for address in sorted(addresses, key=lambda address: address == "/gate/logout"):
        if "nowhere" in address:
            continue
        if (answer := client.get(address)).status_code in (404, 405):
            answer = client.post(address, data={"csrf_token": visitor.csrf, "key": "a-good-key"})
        assert answer.status_code in (200, 303, 409), address
        assert answer.headers.get("location", "/gate/").startswith("/gate/")
    assert client.get("/gate/").headers["location"] == "/gate/tasks"


def test_assets_are_open_and_kept_only_under_their_own_version(http):
    assets = [each for each in Page(http.get("/login")).addresses if "/static/" in each]
    assert len(assets) == 3
    for asset in assets:
        assert "immutable" in http.get(asset).headers["cache-control"]
        assert http.get(asset + "0").headers["cache-control"] == "no-cache"
    assert http.get("/tasks/static/pages.py").status_code == 404


def test_a_server_with_no_visitor_loads_neither_jinja_nor_babel():
    script = "import sys, oncegate.entrypoints.http.app; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "oncegate.entrypoints.http.console.jobs" in loaded
    assert not {"jinja2", "babel"} & set(loaded)


@pytest.mark.parametrize(
    ("path", "advice"),
    [
        ("", "oncegate jobs apply"),
        ("/executions", "press Run"),
        ("/tokens", "Make one for each system"),
        ("/devices", "oncegate devices issue"),
        ("/guide", "/openapi/v1/jobs/JOB/executions"),
    ],
)
def test_an_empty_page_says_what_to_do_next(gate, http, path, advice):
    assert advice in Visitor(gate, http).get(f"/tasks{path}").text()


def test_another_tenants_things_are_not_shown(ada, runtime, gate):
    execution = gate.trigger("report").id

    with Gate.open(runtime.home, tenant="other", worker=False) as other:
        stranger = Visitor(other, ada.client, name="eve")
    for path in "/jobs/report", f"/executions/{execution}", "/executions?job=1", "/audit?job=1":
        assert stranger.get(f"/tasks{path}").status == 404
    for path in "", "/executions", "/tokens/new", "/guide", "/audit":
        assert not re.search("report|finance", stranger.get(f"/tasks{path}").html)


def test_a_new_password_signs_out_and_is_never_shown_again(ada):
    new = "a much better phrase"
    refused = ada.post("/tasks/password", current="not my password", new=new, again=new)
    assert refused.text(role="alert") == "The current password is wrong."
    assert new not in refused.html
    assert ada.post("/tasks/password", current=PASSWORD, new=new, again=new).status == 200
    assert ada.get("/tasks").status == 303
    sign_in(ada.client, password=new)
