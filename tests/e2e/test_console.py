"""The console in Chromium, against the real server."""

import json
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

import pytest
from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import expect, sync_playwright
from starlette.routing import compile_path

from oncegate import Gate
from oncegate.entrypoints.http.console.routes import routes as console_routes
from tests.support import console_pages, demo_shop, processes
from tests.support.logins import PASSWORD
from tests.support.receiver import Receiver
from tests.support.waiting import eventually, free_port
from tests.support.working import UNTIL_GO

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
LAYOUT = (Path(demo_shop.__file__).parent / "layout.js").read_text()
PATIENCE = 60_000

HOST = """
import sys, uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount
from oncegate import Gate

gate = Gate.open(sys.argv[2])
app = Starlette(routes=[Mount("/gate", gate.app)], lifespan=gate.lifespan)
uvicorn.run(app, port=int(sys.argv[3]))
"""

pytestmark = [pytest.mark.skipif(not CHROMIUM, reason="needs Chromium"), pytest.mark.timeout(420)]


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=CHROMIUM,
            args=[*OFFLINE, "--disable-quic", "--disable-gpu"],
            ignore_default_args=["--disable-back-forward-cache"],
        )


@pytest.fixture
def purchase(home):
    """Fills the demo shop. It is the id of an execution with evidence and a webhook."""
    with Receiver() as receiver:
        yield demo_shop.fill(home, receiver)


def host(home):
    """An application with the gate mounted in it."""
    port = free_port()
    server = processes.Process(home, port, env=demo_shop.ENV, program=(sys.executable, "-c", HOST))
    server.url = f"http://127.0.0.1:{port}"
    return server.wait_until(lambda: "Uvicorn running" in server.log)


@contextmanager
def visit(browser, home, root=""):
    """A tab on a new server, with its `.complaints`."""
    with (
        host(home) if root else processes.serve(home, env=demo_shop.ENV) as server,
        browser.new_context(
            base_url=f"{server.url}{root}/",
            locale="en-US",
            timezone_id="Asia/Kolkata",
            permissions=["clipboard-read", "clipboard-write"],
            reduced_motion="reduce",
        ) as context,
    ):
        context.set_default_timeout(PATIENCE)
        page = context.new_page()
        page.home, page.complaints = f"{server.url}{root}/", []
        complain = page.complaints.append
        page.on("console", lambda line: line.type == "error" and complain(line.text))
        page.on("pageerror", complain)
        page.on("request", lambda sent: sent.url.startswith(page.home) or complain(sent.url))
        page.goto("")
        yield page


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).first.click()


def arrive(page, path):
    expect(page).to_have_url(re.compile(f"{re.escape(page.home)}{path}$"))
    page.wait_for_load_state()


def copied(page, source):
    page.evaluate("navigator.clipboard.writeText('')")
    page.click(f"[data-copy={source}]")
    return eventually(lambda: page.evaluate("navigator.clipboard.readText()"))


def shell(command):
    return subprocess.run(["sh", "-c", command], capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("root", ["", "/gate"])
def test_an_operators_day(browser, home, purchase, root):
    with visit(browser, home, root) as page, Gate.open(home, worker=False) as gate:
        signs_in_at_the_second_try(page)
        starts_watches_and_cancels_a_run(page, gate)
        listing = makes_a_token_and_pastes_its_commands(page, gate)
        rotates_and_revokes_it(page, gate, listing)
        signs_out_while_another_tab_watches(page, gate)
        assert [re.sub(r".*status of (\d+).*", r"\1", str(c)) for c in page.complaints] == ["401"]


def signs_in_at_the_second_try(page):
    """With the keyboard alone."""
    expect(page.get_by_label("User name")).to_be_focused()
    page.keyboard.type("ada")
    page.keyboard.press("Tab")
    page.keyboard.type("not the password\n")
    expect(page.get_by_role("alert")).to_have_text("The credentials are not valid.")
    expect(page.get_by_label("Password")).to_be_focused()
    expect(page.get_by_label("User name")).to_have_value("ada")
    page.keyboard.type(PASSWORD + "\n")
    arrive(page, "tasks")
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Skip to content")).to_be_focused()


def starts_watches_and_cancels_a_run(page, gate):
    page.get_by_role("link", name="deploy-storefront").click()
    arrive(page, "tasks/jobs/deploy-storefront")
    page.get_by_label("version").fill("v3.0")
    page.get_by_role("button", name="Run").dblclick()
    expect(page.locator("#output")).to_have_text("Pulling v3.0 Draining web-1")
    expect(page.locator("#status")).to_have_text("Running")
    [run] = [each for each in gate.executions.list() if each.actor == "admin:ada"]
    local = run.trigger_time.astimezone(ZoneInfo("Asia/Kolkata"))
    expect(page.locator("#history time").first).to_contain_text(f"{local:%H:%M:%S}")

    cancel = page.get_by_role("button", name="Cancel", exact=True)
    place = cancel.bounding_box()
    cancel.click()
    expect(page.locator("#status")).to_have_text("Cancelled")
    expect(page.locator("#history li", has_text="Asked to stop")).to_contain_text("ada")
    expect(page.get_by_role("button", name="Run again")).to_be_enabled()
    again = page.get_by_role("button", name="Run again").bounding_box()
    assert again["x"] + again["width"] <= place["x"]


def makes_a_token_and_pastes_its_commands(page, gate):
    press(page, "Tokens", "link")
    press(page, "New token", "link")
    arrive(page, "tasks/tokens/new")
    page.get_by_label("Name").fill("billing")
    for choice in "jobs:read", "jobs:trigger", "executions:read", "buying", "daily-report":
        page.get_by_role("checkbox", name=choice).check()
    page.get_by_role("button", name="Create token").dblclick()
    expect(page.locator("dialog:modal")).to_be_visible()
    token, listing = copied(page, "secret"), copied(page, "curl-jobs")
    assert token in listing
    assert json.loads(shell(listing))["data"]["total"] == 2

    page.get_by_role("combobox").select_option(label="place-order")
    trigger = copied(page, "curl-trigger")
    first, retry = json.loads(shell(trigger)), json.loads(shell(trigger))
    assert (first["code"], retry["code"], retry["data"]["id"]) == (202, 200, first["data"]["id"])
    page.get_by_label("Execution id").fill(first["data"]["id"])
    assert json.loads(shell(copied(page, "curl-execution")))["data"]["jobName"] == "place-order"

    address = '-o it\'s "$(echo run)"; `echo too` $& <b>'
    page.get_by_label("Server address").fill(address)
    echoed = shell('curl() { printf "%s\\n" "$@"; }; ' + page.text_content("#curl-jobs"))
    assert echoed.splitlines()[1:3] == ["--url", f"{address}/openapi/v1/jobs"]

    kept = page.evaluate("[location.href, history.state, {...localStorage}, {...sessionStorage}]")
    assert token[-43:] not in str([kept, page.context.cookies()])
    page.reload()
    expect(page.get_by_role("table")).to_contain_text("billing")
    assert token not in page.content()
    assert len(gate.tokens.list(name="billing")) == 1
    return listing


def rotates_and_revokes_it(page, gate, old_listing):
    row = page.get_by_role("row").filter(has_text="billing").filter(has_text="Active")
    press(row, "Rotate")
    press(page.get_by_role("dialog"), "Rotate")
    expect(page.locator("dialog:modal #secret")).to_be_visible()
    token, listing = copied(page, "secret"), copied(page, "curl-jobs")
    assert [json.loads(shell(each))["code"] for each in (old_listing, listing)] == [401, 200]

    page.goto("tasks/guide")  # with the dialog still open
    page.evaluate("setTimeout(() => history.back())")
    expect(page.get_by_role("table")).to_contain_text("billing")
    assert token not in page.content()
    assert len(gate.tokens.list(name="billing")) == 2

    press(row, "Revoke")
    expect(page.get_by_role("button", name="Keep it")).to_be_focused()
    page.keyboard.press("Enter")
    assert json.loads(shell(listing))["code"] == 200
    press(row, "Revoke")
    press(page.get_by_role("dialog"), "Revoke")
    expect(page.get_by_role("status")).to_have_text("The token has been revoked.")
    assert json.loads(shell(listing))["code"] == 401


def signs_out_while_another_tab_watches(page, gate):
    watching = page.context.new_page()
    watching.goto(f"tasks/executions/{gate.trigger('place-order').id}")
    press(page, "Sign out")
    arrive(page, "login")
    expect(watching.locator("h1")).to_have_text("Sign in")
    page.goto("tasks")
    arrive(page, r"login\?next=.*")


def keeps_a_draft_and_is_told_of_lost_contact(page, waiting):
    page.goto("tasks/jobs/deploy-storefront")
    version = page.locator("[name='param.version']")
    version.fill("v3.0")
    press(page, "中文", "link")
    arrive(page, r"tasks/jobs/deploy-storefront\?lang=zh_CN")
    expect(version).to_have_value("v3.0")
    page.goto(f"tasks/executions/{waiting}?lang=en")

    page.route("**/tasks/executions/*", lambda route: route.abort())
    expect(page.locator("#lost")).to_contain_text("Contact with the server is lost.")
    page.unroute("**/tasks/executions/*")
    expect(page.locator("#lost")).to_have_count(0)

    page.evaluate("setTimeout(() => history.back())")
    expect(version).to_have_value("v3.0")


def finds_failures_by_local_time_and_comes_back(page):
    page.goto("tasks/executions?since=2001-01-01T00:00")
    expect(page.get_by_label("From")).to_have_value("2001-01-01")
    expect(page.locator("[name=since_time]")).to_have_value("05:30")
    page.get_by_label("Job or group").fill("SYNC")
    page.get_by_label("Status").select_option(label="Any failure")
    press(page, "Filter")
    page.get_by_role("link", name="It ran past its timeout of 2m.").click()
    press(page.get_by_role("main"), "Executions", "link")
    expect(page.get_by_label("Job or group")).to_have_value("SYNC")
    expect(page.get_by_label("From")).to_have_value("2001-01-01")
    expect(page.locator("[name=since_time]")).to_have_value("05:30")
    page.goto("tasks/jobs/sync-inventory")
    page.click(".chart a.is-TIMED_OUT")
    expect(page.locator("#status")).to_have_text("Timed out")


def test_every_page_fits_every_screen_and_passes_axe(browser, home):
    faults, paths = [], set()
    with console_pages.prepared(home) as ids, visit(browser, home) as page:
        for _ in console_pages.stops(page, ids, "en"):
            faults += inspect(page)
            paths.add(urlsplit(page.url).path)
        assert not faults, "\n".join(faults)
        refused = [re.sub(r".*status of (\d+).*", r"\1", str(c)) for c in page.complaints]
        assert refused == ["400", "404", "401"]

        # The inspection can fail: spoil the page, and it says how.
        page.evaluate("""() => {
            document.querySelector("h1").style = "position: absolute; top: 0";
            document.querySelector("main > p").style = "color: #ddd";
            document.querySelector("main button").style = "min-height: 0; min-width: 200vw";
            document.querySelector("main small").style = "width: 2ch";
        }""")
        found = str(inspect(page))
        for fault in "44 px", "sideways", "overlaps", "is broken", "color-contrast":
            assert fault in found

    missed = {
        each.path
        for each in console_routes
        if each.method == "GET" and not any(map(compile_path(each.path)[0].match, paths))
    }
    assert missed == {"/tasks/static/{name}", "/tasks/executions/{id}/output"}


def test_long_names_chinese_and_a_phone(browser, home, purchase, tmp_path):
    long, markup = "W" * 100, "<img src=x onerror=alert(1)>"
    (tmp_path / "long.toml").write_text(f"""
        [jobs.{long}]
        command = ["printenv", "ONCEGATE_PARAM_TEXT"]
        group = "{long}"
        description = "{markup} {long}"
        params.text = {{ type = "string", choices = ["{markup}{long}"], required = true }}

        [jobs.download]
        command = '''printf "one\\n10%%\\033[3"; {UNTIL_GO}; printf "2m\\r100%%"'''
    """)
    with Gate.open(home, worker=False) as gate:
        gate.jobs.apply(tmp_path / "long.toml")
        groups = [*"abcde", markup]
        gate.tokens.create(long, scopes="jobs:read", jobs=long, groups=groups, expires="37h")
        gate.devices.issue(long, groups=long)
        wordy = gate.trigger(long, params={"text": markup + long}).id
        download, waiting = gate.trigger("download").id, gate.trigger("place-order").id

    with visit(browser, home) as page:
        page.get_by_label("User name").fill("ada")
        page.get_by_label("Password").fill(PASSWORD)
        press(page, "Sign in")
        arrive(page, "tasks")
        watches_a_progress_line(page, download, tmp_path / "go")
        takes_the_menu_to_the_tokens(page)
        expect(page.get_by_role("row").filter(has_text=long)).to_contain_text("in 37 hours")
        press(page.get_by_role("row").filter(has_text=long), "Rotate")
        faults = inspect(page, axe=False)

        page.goto(f"tasks/executions/{wordy}")
        expect(page.locator("#output")).to_have_text(markup + long)
        faults += inspect(page, axe=False)
        for path in (
            *(f"/jobs/{long}", "/tokens", "/tokens/new", "/devices", "/executions", "/overview"),
            *("", "?lang=zh_CN", "/tokens", "/audit", "/jobs/daily-report", "/guide?lang=en"),
        ):
            page.goto(f"tasks{path}")
            faults += inspect(page, axe=False)
        assert not faults, "\n".join(faults)
        assert page.complaints == []
        finds_failures_by_local_time_and_comes_back(page)
        keeps_a_draft_and_is_told_of_lost_contact(page, waiting)


def watches_a_progress_line(page, download, go):
    page.goto(f"tasks/executions/{download}")
    expect(page.locator("#output")).to_have_text("one 10%")
    go.touch()
    expect(page.locator("#output")).to_have_text("one 100%")
    expect(page.locator("#history time").first).to_have_text(re.compile(r":\d\d GMT\+5:30$"))


def takes_the_menu_to_the_tokens(page):
    """On a phone, and in the end with the keyboard alone."""
    page.set_viewport_size({"width": 360, "height": 800})
    assert page.locator("header").get_by_text("ada").bounding_box()["width"] > 15
    expect(page.get_by_role("link", name="Tokens")).to_be_hidden()
    press(page, "Menu")
    leave = page.get_by_role("button", name="Sign out").bounding_box()
    page.mouse.click(leave["x"] + 20, leave["y"] + 20)  # This only closes the menu.
    expect(page.get_by_role("link", name="Tokens")).to_be_hidden()
    page.get_by_role("button", name="Menu").press("Enter")
    assert page.evaluate(LAYOUT) == []
    for _ in "Overview", "Jobs", "Executions", "Approvals", "Tokens":
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    arrive(page, "tasks/tokens")


def inspect(page, axe=True):
    faults = []
    if axe:
        page.evaluate(AXE_SCRIPT)
    # 961 px is the narrowest screen with tables, and 1280 px the narrowest with a side bar.
    for width, theme in (360, "dark"), (961, None), (1280, "light"):
        page.set_viewport_size({"width": width, "height": 800})
        found = page.evaluate(LAYOUT)
        if axe and theme:
            page.emulate_media(color_scheme=theme)
            found += page.evaluate("""async () =>
                (await axe.run({ resultTypes: ["violations"], preload: false })).violations
                    .filter((each) => ["serious", "critical"].includes(each.impact))
                    .map((each) => `${each.id}: ${each.nodes[0].html}`)
            """)
        faults += [f"{page.url} at {width}: {fault}" for fault in found]
    return faults
