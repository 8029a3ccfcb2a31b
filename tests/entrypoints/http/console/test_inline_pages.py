"""The console's pages for a workflow with inline steps."""

import re

from oncegate.domain.runs.executions import Status
from tests.support.driver import Driver
from tests.support.logins import PASSWORD, post_login


def test_the_workflows_operator_sees_its_step_and_no_page_links_to_the_steps_job(
    gate, http, runtime, tmp_path
):
    (tmp_path / "jobs.toml").write_text('jobs.flow.steps.sweep.command = ["rm", "<old>"]')
    gate.jobs.apply(tmp_path / "jobs.toml")
    gate.users.create("sam", role="operator", password=PASSWORD, jobs="flow")
    driver = Driver(runtime)
    workflow = driver.run("flow")
    [step] = driver.claim()
    driver.finish(step, Status.FAILED)
    post_login(http, "sam")
    paths = "", "/overview", "/jobs/flow", "/executions"
    paths += f"/executions/{workflow.id}", f"/executions/{step.id}"
    listed, _, job, _, graph, own = pages = [http.get(f"/tasks{path}") for path in paths]
    assert {page.status_code for page in pages} == {200}
    links = {each for page in pages for each in re.findall(r'"/tasks/jobs/([^"?]+)', page.text)}
    assert [each for each in links if "sweep" in each] == []
    assert ("sweep" in listed.text, "rm &lt;old&gt;" in job.text) == (False, True)
    assert f"/tasks/executions/{step.id}" in graph.text
    assert "only through its workflow" in own.text
