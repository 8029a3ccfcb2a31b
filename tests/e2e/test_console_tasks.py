"""Whole tasks with runs, in Chromium. Each is interrupted in the middle."""

import pytest
from playwright.sync_api import expect

from oncegate import Gate
from tests.e2e.test_console import browser, press, visit  # noqa: F401
from tests.support.interruptions import interrupt, sign_in_as
from tests.support.logins import PASSWORD

JOBS = r"""
[jobs.release]
steps.build = { job = "build" }
steps.ship = { job = "ship", after = ["build"] }

[jobs.build]
command = "seq 30000"

[jobs.ship]
command = "test -e mended"

[jobs.export]
command = 'printenv ONCEGATE_PARAM_NAMES > "$ONCEGATE_FILES/names.json"'
params.names = { type = "list", required = true }
"""

pytestmark = pytest.mark.timeout(420)


def test_tasks_with_runs_survive_interruptions(browser, home, tmp_path):  # noqa: F811
    (tmp_path / "jobs.toml").write_text(JOBS)
    with Gate.open(home, worker=False) as gate:
        gate.users.create("ada", role="admin", password=PASSWORD)
        gate.jobs.apply(tmp_path / "jobs.toml")
        gate.trigger("release")
        with visit(browser, home) as page:
            sign_in_as(page)
            finds_a_failure_and_resumes_its_workflow(page, gate, tmp_path / "mended")
            reads_long_output_from_its_end(page)
            runs_a_job_and_downloads_its_file(page)
            pauses_and_resumes_a_job(page, gate)
            assert page.complaints == []


def finds_a_failure_and_resumes_its_workflow(page, gate, mended):
    press(page, "Overview", "link")
    page.get_by_role("link", name="In the workflow release").click()
    resume = page.locator("#resume button")
    interrupt(page, expect(resume).to_be_enabled)
    mended.touch()
    resume.click()
    expect(page.locator("h1")).to_have_text("release")
    expect(page.locator("#status")).to_have_text("Succeeded")
    assert len(gate.executions.list(job="build", status="SUCCESS")) == 1
    page.get_by_role("link", name="Earlier result kept").click()


def reads_long_output_from_its_end(page):
    expect(page.locator("#output")).to_contain_text("29999 30000")
    first = int(page.text_content("#output").split()[0])
    press(page, "Earlier", "link")
    expect(page.locator("#part")).to_be_visible()
    assert page.text_content("#part").split() == [str(n) for n in range(1, first)]


def runs_a_job_and_downloads_its_file(page):
    page.goto("tasks/jobs/export")
    names, typed = page.locator("main textarea"), "[urgent] fix\nSmith, John"
    names.fill(typed)
    interrupt(page, lambda: expect(names).to_have_value(typed))
    press(page, "Run")
    with page.expect_download() as download:
        page.get_by_role("link", name="names.json").click()
    assert download.value.path().read_text() == '["[urgent] fix", "Smith, John"]\n'


def pauses_and_resumes_a_job(page, gate):
    page.goto("tasks/jobs/ship")
    press(page, "Pause", "link")
    page.locator("main [name=reason]").fill("Moving the warehouse")
    press(page.get_by_role("main"), "Pause")
    expect(page.get_by_role("table")).to_contain_text("Moving the warehouse")
    page.goto(f"tasks/executions/{gate.trigger('ship').id}")
    run = page.url
    interrupt(page, lambda: expect(page.locator("#paused")).to_contain_text("Moving the warehouse"))
    expect(page.locator("#status")).to_have_text("Waiting")
    press(page, "Pauses", "link")
    with page.expect_navigation():
        press(page.get_by_role("table"), "Resume")
    page.goto(run)
    expect(page.locator("#status")).to_have_text("Succeeded")
