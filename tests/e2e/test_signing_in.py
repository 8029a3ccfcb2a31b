"""Signing in, in Chromium and over TLS: what depends on the headers and cookies of a browser."""

import time

import pyotp
import pytest
from playwright.sync_api import expect

from oncegate import Gate
from oncegate.entrypoints.cli import main
from tests.e2e import test_console
from tests.e2e.test_console import PATIENCE, arrive, inspect, press
from tests.support import demo_shop, processes
from tests.support.logins import PASSWORD

browser, purchase, pytestmark = test_console.browser, test_console.purchase, test_console.pytestmark


@pytest.fixture
def open_tab(browser, home, purchase):
    """Opens a path in a new tab of one browser."""
    assert main(["tls", "self-signed", "--host", "127.0.0.1", "--dir", str(home)]) == 0
    tls = "--tls-cert", home / "tls-cert.pem", "--tls-key", home / "tls-key.pem"
    with (
        processes.serve(home, *tls, env=demo_shop.ENV) as server,
        browser.new_context(
            base_url=f"{server.url}/",
            ignore_https_errors=True,
            locale="en-US",
            reduced_motion="reduce",
        ) as context,
    ):
        context.set_default_timeout(PATIENCE)

        def open_tab(path):
            page = context.new_page()
            page.home = f"{server.url}/"
            page.goto(path)
            return page

        yield open_tab


def send_password(page):
    page.get_by_label("User name").fill("ada")
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Sign in")


def end_sessions(home):
    with Gate.open(home) as gate:
        gate.users.disable("ada")
        gate.users.enable("ada")


def test_old_tabs_and_ended_sessions(open_tab, home):
    first, second = open_tab("tasks/devices"), open_tab("tasks/password")
    send_password(first)
    arrive(first, "tasks/devices")
    send_password(second)  # This form's token is stale, and from now on so is the first tab's.
    arrive(second, "tasks/password")
    names = {cookie["name"] for cookie in first.context.cookies()}
    assert names == {"__Host-oncegate_session", "__Host-oncegate_csrf", "oncegate_csrf"}

    def revoke_a_device():
        press(first, "Revoke")
        press(first.get_by_role("dialog"), "Revoke")

    offered = first.get_by_role("button", name="Revoke").count()
    revoke_a_device()
    expect(first.get_by_role("status")).to_contain_text("Nothing was done")

    end_sessions(home)
    revoke_a_device()
    expect(first.get_by_role("status")).to_contain_text("so nothing was done")
    first.context.clear_cookies()  # This is what eight hours do to a form.
    send_password(first)
    arrive(first, r"tasks/devices\?done=nothing")
    expect(first.get_by_role("status")).to_contain_text("Nothing was done")
    expect(first.get_by_role("button", name="Revoke")).to_have_count(offered)

    press(second, "Sign out")
    arrive(second, "login")
    first.reload()
    expect(first.get_by_label("User name")).to_be_visible()


def test_a_link_to_evidence_and_a_live_pages_polling(open_tab, home, purchase):
    with Gate.open(home) as gate:
        file = gate.executions.show(purchase).evidence[0]
    page = open_tab(f"api/v1/admin/evidence/{file.id}")
    with page.expect_download() as download:
        send_password(page)
    assert download.value.suggested_filename == file.file_name

    with page.expect_request(lambda sent: sent.resource_type == "fetch") as poll:
        page.goto("tasks/executions")
    assert "x-oncegate-poll" in poll.value.headers


def test_enrolling_and_signing_in_with_a_code(open_tab):
    page = open_tab("tasks/second-factor")
    send_password(page)
    page.get_by_label("Current password").fill(PASSWORD)
    press(page, "Set it up")
    app = pyotp.TOTP(page.locator("#key").inner_text())
    page.get_by_label("Code from the app").fill("wrong")
    press(page, "Turn it on")
    expect(page.get_by_role("alert")).to_contain_text("The code is wrong")
    page.get_by_label("Code from the app").fill(app.now())
    press(page, "Turn it on")
    assert len(page.locator("#codes").inner_text().split()) == 10

    press(page, "I have saved them", "link")
    press(page, "Sign out")
    send_password(page)
    page.get_by_label("Code from the app").fill(app.at(time.time(), counter_offset=1))
    press(page, "Sign in")
    arrive(page, "tasks")
    page.goto("tasks/sessions")
    expect(page.get_by_text("This session")).to_be_visible()
    page.goto("tasks/second-factor")
    assert inspect(page, axe=False) == []
