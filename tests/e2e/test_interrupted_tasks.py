"""Whole tasks in Chromium, with a reload, Back, a language switch and an expired session."""

from functools import partial

import pyotp
import pytest
from playwright.sync_api import expect

from oncegate import Gate
from tests.e2e.test_console import arrive, browser, copied, press, pytestmark, visit  # noqa: F401
from tests.support import interruptions
from tests.support.interruptions import expire_session, interrupt, send, sign_in_as
from tests.support.logins import PASSWORD

JOBS = """
[jobs.deploy]
command = ["echo", "Deploying the storefront to every region"]
params.version = { type = "string" }
approval = { by = ["ada", "team:sre"] }
""" + "".join(f'[jobs.job-{n:03}]\ncommand = ["true"]\n' for n in range(101))
JOBS += 'params.day = { type = "date", required = true }'  # of job-100

as_sam = partial(sign_in_as, name="sam")


@pytest.fixture
def gate(home, tmp_path):
    (tmp_path / "jobs.toml").write_text(JOBS)
    with Gate.open(home, worker=False) as gate:
        gate.jobs.apply(tmp_path / "jobs.toml")
        gate.users.create("ada", role="admin", password=PASSWORD, can="tokens:*")
        gate.users.create("sam", role="operator", password=PASSWORD, jobs="deploy", teams="sre")
        yield gate


def test_joining_with_a_second_factor_from_a_deep_link(browser, home, gate):  # noqa: F811
    (home / "oncegate.toml").write_text("require_second_factor = true")
    link = f"tasks/executions/{gate.trigger('deploy').id}"
    with visit(browser, home) as page:
        page.goto(link)
        as_sam(page)
        send(page, password=PASSWORD)
        key = page.locator("#key").inner_text()
        for step in interruptions.WITHIN_A_SESSION:
            step(page)
            expect(page.locator("#key")).to_have_text(key)

        expire_session(page)  # A key belongs to the session that asked for it.
        send(page, code=pyotp.TOTP(key).now())
        as_sam(page)
        expect(page.get_by_role("alert")).to_contain_text("start again")
        send(page, password=PASSWORD)
        send(page, code=pyotp.TOTP(page.locator("#key").inner_text()).now())
        expect(page.locator("#codes")).to_be_visible()
        page.reload()
        expect(page.get_by_role("status")).to_contain_text("Your second factor is on.")
        press(page, "Continue", "link")
        arrive(page, link)

        gate.users.update("sam", jobs="job-000")
        expect(page.locator("#lost")).to_contain_text("Your access to this page has ended")


def test_approving_on_a_phone(browser, home, gate):  # noqa: F811
    link = f"tasks/executions/{gate.trigger('deploy', params={'version': 'v2.14.0'}).id}"
    with visit(browser, home) as page:
        page.set_viewport_size({"width": 360, "height": 640})
        page.goto(link)
        as_sam(page)
        arrive(page, link)
        expect(page.get_by_role("main").get_by_role("button").first).to_have_text("Approve")
        expect(page.get_by_role("button", name="Deny")).to_be_in_viewport(ratio=1)
        expect(page.locator("#approval")).to_contain_text("v2.14.0")
        comment = page.locator("[name=comment]")
        comment.fill("Go ahead.")
        interrupt(page, lambda: expect(comment).to_have_value("Go ahead."), as_sam)
        gate.trigger("deploy")
        expect(page.locator("#newer")).to_be_visible()
        press(page, "Approve")
        expect(page.locator("#status")).to_have_text("Succeeded")
        approved = page.locator("#history li", has_text="Approved").locator("small")
        expect(approved).to_contain_text(["sam", "Go ahead."])
        assert page.complaints == []


def test_making_and_rotating_a_token(browser, home, gate):  # noqa: F811
    with visit(browser, home) as page:
        page.goto("tasks/tokens/new")
        sign_in_as(page)
        name, scope = page.locator("[name=name]"), page.locator("[value='jobs:trigger']")

        def still_typed():
            expect(name).to_have_value("billing")
            expect(scope).to_be_checked()

        name.fill("billing")
        scope.check()
        page.locator("[name=group]").check()
        interrupt(page, still_typed)
        send(page, expires="90")
        expect(page.get_by_role("alert")).to_contain_text("90d")
        for _ in range(2):
            interruptions.switch_language(page)
            still_typed()
        expire_session(page)
        send(page, expires="90d")
        sign_in_as(page)
        still_typed()
        press(page, "Create token")

        page.get_by_label("A job that is not in the list").fill("job-100")
        expect(page.locator("#curl-trigger")).to_contain_text("/jobs/job-100/executions")
        expect(page.locator("#curl-trigger")).to_contain_text('{"day": "2027-01-31"}')
        with page.expect_event("dialog") as asked:
            page.once("dialog", lambda question: question.dismiss())
            page.keyboard.press("Escape")
        assert "has not been copied" in asked.value.message
        expect(page.locator("dialog:modal #secret")).to_be_visible()
        first = copied(page, "secret")
        page.keyboard.press("Escape")
        arrive(page, "tasks/tokens")

        press(page, "Rotate")
        press(page.get_by_role("dialog"), "Rotate")
        expect(page.locator("#old-token")).to_contain_text(first[:12])
        page.reload()
        expect(page.locator("tbody tr")).to_have_count(2)
        press(page, "New token", "link")
        expect(name).to_have_value("")
