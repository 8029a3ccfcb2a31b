"""The links between an execution and its reruns."""

from tests.support.driver import Driver, definition
from tests.support.flows import DIAMOND, flow, work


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
