"""An approver follows an alert's link in Chromium, on a narrow screen."""

from playwright.sync_api import expect

from oncegate import Gate
from tests.e2e.test_console import arrive, browser, press, pytestmark, visit  # noqa: F401
from tests.support.logins import PASSWORD

DEPLOY = """
[jobs.deploy]
command = ["echo", "Deploying the storefront to every region"]
params.version = { type = "string" }
approval = { by = ["ada", "team:sre"] }
"""


def test_the_link_leads_through_signing_in_to_the_decision(browser, home, tmp_path):  # noqa: F811
    (tmp_path / "jobs.toml").write_text(DEPLOY)
    with Gate.open(home, worker=False) as gate:
        gate.jobs.apply(tmp_path / "jobs.toml")
        gate.users.create("sam", role="operator", password=PASSWORD, jobs="deploy", teams="sre")
        asked = gate.trigger("deploy", params={"version": "v2.14.0"}).id
    with visit(browser, home) as page:
        page.goto(f"tasks/executions/{asked}")
        page.get_by_label("User name").fill("sam")
        page.get_by_label("Password").fill(PASSWORD)
        page.keyboard.press("Enter")
        arrive(page, f"tasks/executions/{asked}")
        page.set_viewport_size({"width": 360, "height": 800})
        expect(page.locator("#approval")).to_contain_text("v2.14.0")
        page.get_by_label("Comment").fill("Go ahead.")
        press(page, "Approve")
        expect(page.locator("#status")).to_have_text("Succeeded")
        expect(page.locator("#history li", has_text="Approved")).to_contain_text("Go ahead.")
        assert page.complaints == []
