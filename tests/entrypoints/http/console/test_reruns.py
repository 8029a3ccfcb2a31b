"""The links between an execution and its reruns."""

from oncegate.domain.jobs.approvals import Approval
from tests.support.driver import Driver, definition
from tests.support.flows import DIAMOND, flow, step, steps_of, work


def test_a_second_resume_is_refused_with_a_link_to_the_first(ada, http, runtime):
    driver = Driver(runtime)
    driver.apply(definition("task"), flow("flow", DIAMOND), source="flows.toml")
    first = driver.run("flow")
    work(driver, failing={"c"})
    path = f"/tasks/executions/{first.id}"
    form = {"csrf_token": http.cookies["oncegate_csrf"], "failed": ""}
    answers = [http.post(f"{path}/rerun", data={**form, "key": f"again-000{n}"}) for n in (1, 2)]
    assert [each.status_code for each in answers] == [303, 409]
    [resume] = driver.detail(first).reruns
    link = f'href="/tasks/executions/{resume.id}"'
    assert f"{link}>Open the earlier resume" in answers[1].text
    assert link in http.get(path).text
    assert f'href="{path}"' in http.get(f"/tasks/executions/{resume.id}").text


def test_a_failed_step_resumes_its_workflow_whose_kept_steps_lead_to_their_runs(ada, runtime):
    driver, steps = Driver(runtime), {"a": step("build"), "b": step(after="a")}
    inner, outer = (
        flow("inner", {"c": step()}),
        flow("flow", steps | {"b": step("inner", after="a")}),
    )
    driver.apply(definition("task"), definition("build"), inner, outer, source="flows.toml")
    first = driver.run("flow")
    work(driver, failing={"c"})
    built, nested = (steps_of(driver, first)[name] for name in "ab")
    failed = f"/tasks/executions/{steps_of(driver, nested)['c'].id}"
    assert ada.get(f"/tasks/executions/{built.id}").text(id="resume") == ""
    offer = ada.get(failed).one(**{"class": "card padded heading"})
    assert offer["action"] == f"/tasks/executions/{first.id}/rerun"
    address = ada.post(offer["action"], key="resume-0001", failed="").headers["location"]
    assert (work(driver), ada.get(failed).text(id="resume")) == (["c"], "")

    page, original = ada.get(address), f"/tasks/executions/{built.id}"
    assert page.text(href=original) == "a Succeeded Earlier result kept"
    assert f"Resumes{first.id[-8:]}" in page.text(id="facts")
    assert address in ada.get(f"/tasks/executions/{first.id}").addresses
    [resume] = driver.detail(first).reruns
    kept = ada.get(f"/tasks/executions/{steps_of(driver, resume)['a'].id}")
    assert (kept.text(id="status"), original in kept.addresses) == ("Succeeded", True)
    for path in "", "/jobs/build", "/overview", f"/executions/{built.id}":
        assert "Skipped" not in ada.get(f"/tasks{path}").text(), path
    assert "Skipped" not in ada.get("/tasks/executions").text(id="list")


def test_the_page_of_a_quick_run_ignores_the_rest_of_a_double_click(ada, runtime, clock):
    address, driver = ada.submit("/tasks/jobs/report").headers["location"], Driver(runtime)
    driver.finish(*driver.claim())
    page = ada.get(address)
    assert "disabled" in page.one(tag="button", text="Run again")
    assert page.one(**{"class": "columns"})["data-every"] == "1"
    clock.advance("2s")
    assert "disabled" not in ada.get(address).one(tag="button", text="Run again")


def test_a_workflow_says_why_its_step_was_denied(ada, gate, runtime):
    driver, task = Driver(runtime), definition("task", approval=Approval(("ada",)))
    driver.apply(task, flow("flow", {"ship": step()}), source="flows.toml")
    workflow = driver.run("flow")
    gate.executions.deny(steps_of(driver, workflow)["ship"].id, comment="Not on a Friday")
    assert "Not on a Friday" in ada.get(f"/tasks/executions/{workflow.id}").text(id="reason")
