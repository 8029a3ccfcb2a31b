"""Short journeys through the console, at the sub-path of deployment.md and in Firefox."""

import json
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from oncegate import Gate
from tests.e2e.test_console import CHROMIUM, LAYOUT, OFFLINE, PATIENCE, arrive, press, shell
from tests.support import demo_shop, nginx, processes
from tests.support.firefox import FIREFOX, firefox
from tests.support.logins import PASSWORD, device_headers
from tests.support.services import Redis
from tests.support.waiting import free_port

JOBS = """
[jobs.deploy]
command = '''
echo Pulling $ONCEGATE_PARAM_VERSION
until [ -e go ]; do sleep 0.1; done
echo No room; exit 3
'''
params.version = { type = "string", required = true }

[jobs.scan]
device = true
"""

pytestmark = pytest.mark.timeout(420)


def furnished(home):
    (home.parent / "jobs.toml").write_text(JOBS)
    gate = Gate.open(home, worker=False)
    gate.jobs.apply(home.parent / "jobs.toml")
    gate.users.create("ada", role="admin", password=PASSWORD, can="tokens:*")
    return gate


@pytest.mark.skipif(not FIREFOX, reason="needs Firefox")
def test_in_firefox(home, tmp_path):
    with furnished(home) as gate, processes.serve(home) as server, firefox(tmp_path / "ff") as tab:
        tab.open(f"{server.url}/tasks/jobs/deploy")
        tab.type("[name=username]", "ada")
        tab.type("[name=password]", PASSWORD)
        tab.press("Sign in")
        tab.type("[name='param.version']", "v3")
        tab.press("Run")
        tab.find("//*[@id='output'][contains(., 'Pulling v3')]")
        (tmp_path / "go").touch()
        tab.find("#status .is-FAILED")
        assert tab.text("#output") == "Pulling v3\nNo room"
        assert tab.call(LAYOUT) == []

        tab.open(f"{server.url}/tasks/tokens/new")
        tab.type("[name=name]", "ci")
        tab.click("[value='jobs:trigger']")
        tab.click("[name=group][value=default]")
        tab.press("Create token")
        tab.click("dialog:modal option[value=deploy]")
        assert tab.text("#curl-trigger mark") == '"text"'
        assert json.loads(shell(tab.text("#curl-trigger")))["data"]["jobName"] == "deploy"
        tab.press("Done")
        tab.press("Revoke")
        tab.click("dialog:modal button.solid")
        tab.find(".notice.good")
        assert [each.status for each in gate.tokens.list()] == ["REVOKED"]

        tab.send("SetWindowRect", width=500, height=800)  # It makes no window narrower.
        tab.open(f"{server.url}/tasks/overview")
        assert "deploy" in tab.text(".concerns")
        assert tab.call(LAYOUT) == []


@pytest.mark.skipif(not (CHROMIUM and nginx.NGINX), reason="needs Chromium and nginx")
def test_on_postgresql_and_redis_behind_nginx_at_a_sub_path(home, tmp_path, postgres):
    port = free_port()
    address = f"https://127.0.0.1:{port}/gate/"
    settings = nginx.localised("sub-path.toml", {"example.com": f"127.0.0.1:{port}"})
    nginx.certify(tmp_path)
    with ExitStack() as stack:
        redis = stack.enter_context(Redis())
        stores = f'database = "{postgres.wiped()}"\nredis_url = "{redis.url}"\n'
        (home / "oncegate.toml").touch(0o600)
        (home / "oncegate.toml").write_text(settings + stores)
        gate = stack.enter_context(furnished(home))
        server = stack.enter_context(processes.serve(home))
        caller = stack.enter_context(nginx.nginx(tmp_path, "sub-path.conf", server.port, port=port))
        caller.base_url = address
        chromium = stack.enter_context(sync_playwright()).chromium
        browser = chromium.launch(executable_path=CHROMIUM, args=[*OFFLINE, "--disable-gpu"])
        page = browser.new_page(base_url=address, ignore_https_errors=True)
        page.set_default_timeout(PATIENCE)
        expect.set_options(timeout=PATIENCE)
        page.home, complaints = address, []
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("request", lambda sent: sent.url.startswith(address) or complaints.append(sent.url))

        page.goto("tasks/jobs/deploy")
        page.get_by_label("User name").fill("ada")
        page.get_by_label("Password").fill(PASSWORD)
        press(page, "Sign in")
        arrive(page, "tasks/jobs/deploy")
        watches_a_run_fail_and_finds_it_again(page, tmp_path / "go")
        scan = starts_a_run_with_a_new_token(page, tmp_path / "cert.pem")
        looks_at_its_photo(page, scan, caller, gate.devices.issue("Bea's phone", jobs="scan"))
        press(page, "Sign out")
        arrive(page, "login")
        assert complaints == []
        assert redis.client.info("commandstats").keys() & {"cmdstat_eval", "cmdstat_evalsha"}


def watches_a_run_fail_and_finds_it_again(page, go):
    page.get_by_label("version").fill("v3")
    press(page, "Run")
    expect(page.locator("#output")).to_have_text("Pulling v3")
    go.touch()
    expect(page.locator("#output")).to_have_text("Pulling v3 No room")
    expect(page.locator("#status")).to_have_text("Failed")
    failed = page.url
    press(page, "Overview", "link")
    page.get_by_role("link", name="Its last run failed.").click()
    expect(page).to_have_url(failed)


def starts_a_run_with_a_new_token(page, certificate):
    page.goto("tasks/tokens/new")
    page.get_by_label("Name").fill("ci")
    for choice in "jobs:trigger", "default":
        page.get_by_role("checkbox", name=choice).check()
    press(page, "Create token")
    expect(page.locator("dialog:modal")).to_be_visible()

    page.get_by_role("combobox").select_option("deploy")
    expect(page.locator("#curl-trigger mark")).to_have_text('"text"')
    expect(page.locator("#curl-cancel mark")).to_have_text("EXECUTION_ID")
    page.get_by_role("combobox").select_option("scan")
    command = f"CURL_CA_BUNDLE={certificate} {page.text_content('#curl-trigger')}"
    started = json.loads(shell(command))["data"]
    page.get_by_label("Execution id").fill(started["id"])
    expect(page.locator("#curl-cancel")).to_contain_text(f"/{started['id']}/cancel")
    expect(page.locator("dialog mark")).to_have_count(0)
    return started["id"]


def looks_at_its_photo(page, execution, caller, device):
    headers = device_headers(device) | {"Idempotency-Key": "claim-0001"}
    caller.post("api/v1/device/claims", headers=headers).raise_for_status()
    url, photo = f"api/v1/device/executions/{execution}/evidence", ("shelf.dat", demo_shop.png())
    caller.post(url, headers=headers, files={"file": photo}).raise_for_status()
    page.set_viewport_size({"width": 360, "height": 800})
    page.goto(f"tasks/executions/{execution}")
    assert page.evaluate(LAYOUT) == []
    page.get_by_role("link", name="Bea's phone").click()
    expect(page.locator(".photo img")).to_have_js_property("naturalWidth", 320)
    expect(page.locator(".photo")).to_have_css("background-color", "rgb(255, 255, 255)")
